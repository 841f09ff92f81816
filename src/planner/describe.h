/* Writes plans as text, for people who want to see what was fused, and which paths it takes. */
#pragma once

#include "planner/plan.h"

void describe_set_detail(TfxPlanDetail detail);

/* Appends to the text if that is enabled. The text is cut short if memory runs out. */
void describe_plan(const Plan* plan, bool replayed);

/* The same when a run has ended, if the detail is TFX_TIMED_STEPS. */
void describe_times(const Plan* plan);

/* Returns the text, valid until the next call of any of these, and starts it anew. */
const char* describe_take(void);
