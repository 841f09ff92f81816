/* The rewrites. A rule looks at one step, and returns whether it changed the graph. It has to stay
 * within the rounding of the ops as they were, and keep where a NaN or an infinity goes. */
#pragma once

#include "planner/graph.h"

typedef bool Rule(Graph* graph, Step* step);

/* Applies every rule of rules.def, and sets a bit for each that changed the graph. */
Status apply_rules(Graph* graph, RuleSet* applied);

const char* rule_name(size_t bit);

#define END_OF_ROUND()
#define RULE(name) Rule name;
#include "planner/rules.def"
#undef RULE
#undef END_OF_ROUND
