#include "planner/rules.h"

static Rule* const rules[] = {
#define END_OF_STAGE() NULL,
#define RULE(name) name,
#include "planner/rules.def"
#undef RULE
#undef END_OF_STAGE
};

enum { RULE_TABLE_LENGTH = sizeof rules / sizeof rules[0] };

static Status sweep(Graph* graph, Rule* const* stage, bool* changed) {
  for (Step* step = graph->ends.next; step != &graph->ends;) {
    /* A rule may move or end this step and earlier ones, but never a later one. */
    Step* next = step->next;
    TRY(graph_reserve_for_rule(graph));
    for (Rule* const* rule = stage; *rule != NULL; rule++) {
      if (!(*rule)(graph, step)) continue;
      *changed = true;
      break;
    }
    step = next;
  }
  return TFX_OK;
}

Status apply_rules(Graph* graph) {
  drop_unread(graph);
  for (size_t index = 0; index < RULE_TABLE_LENGTH; index++) {
    for (bool changed = true; changed;) {
      changed = false;
      TRY(sweep(graph, &rules[index], &changed));
      if (changed) drop_unread(graph);
    }
    while (rules[index] != NULL) index++;
  }
  return TFX_OK;
}
