#include "planner/rules.h"

typedef struct {
  const char* name;
  Rule* apply;
} RuleRow;

static const RuleRow rules[] = {
#define END_OF_ROUND() {NULL, NULL},
#define RULE(name) {#name, name},
#include "planner/rules.def"
#undef RULE
#undef END_OF_ROUND
};

_Static_assert(COUNT(rules) <= 8 * sizeof(RuleSet), "a plan has a bit for each row");

const char* rule_name(size_t bit) {
  return rules[bit].name;
}

/* Offers each step to the rules from `first` to the end of their round. Sets a bit for each that
 * applied. */
static Status sweep(Graph* graph, size_t first, RuleSet* applied) {
  for (Step* step = graph->ends.next; step != &graph->ends;) {
    /* A rule may move or end this step and earlier ones, but never a later one. */
    Step* next = step->next;
    TRY(graph_reserve_for_rule(graph));
    for (size_t index = first; rules[index].apply != NULL; index++) {
      if (!engine_allows(graph->engine, rules[index].name)) continue;
      if (!rules[index].apply(graph, step)) continue;
      *applied |= (RuleSet)1 << index;
      break;
    }
    step = next;
  }
  return TFX_OK;
}

Status apply_rules(Graph* graph, RuleSet* applied) {
  drop_unread(graph);
  for (size_t index = 0; index < COUNT(rules); index++) {
    for (RuleSet changes = 1; changes != 0; *applied |= changes) {
      changes = 0;
      TRY(sweep(graph, index, &changes));
      if (changes != 0) drop_unread(graph);
    }
    while (rules[index].apply != NULL) index++;
  }
  return TFX_OK;
}
