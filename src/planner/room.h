/* Decides which weights are better kept only once, without a packed copy. */
#pragma once

#include "planner/graph.h"

/* Gives the StepBuilder's `lacks_room`, which lasts as long as the graph. */
Status find_crowded_weights(Graph* graph, const bool** lacks_room);
