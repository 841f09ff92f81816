/* Finds out whether wide tiles win. No feature test shows that, so both widths are timed now and
 * then, once work repeats. */
#pragma once

#include "backend.h"
#include "planner/plan.h"

void tile_width_set(TfxTileWidth width);

/* Counts the work of a plan that is about to run. */
void tile_width_count(const Plan* plan, bool has_run);

/* Times both widths if enough work has been counted, and may change the engine's facts. */
void tile_width_reconsider(void);
