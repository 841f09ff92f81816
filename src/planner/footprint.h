/* Estimates the time and the memory of a plan's steps, by which the runtime orders its jobs. */
#pragma once

#include "planner/plan.h"

/* For a plan that has its slots. */
Status measure_footprint(Plan* plan, PlanStep* steps, const Batch* batch, Arena* work);
