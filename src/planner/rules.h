/* The rewrites. A rule looks at one step, and returns whether it changed the graph. It may change
 * rounding, but not where a NaN or an infinity goes. */
#pragma once

#include "planner/graph.h"

typedef bool Rule(Graph* graph, Step* step);

/* Applies every rule of rules.def. */
Status apply_rules(Graph* graph);

#define END_OF_STAGE()
#define RULE(name) Rule name;
#include "planner/rules.def"
#undef RULE
#undef END_OF_STAGE
