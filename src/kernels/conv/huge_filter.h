#pragma once

#include "kernels/step.h"

/* For a conv or a depthwise node. Returns false, having added nothing, unless it has only a few
 * output pixels, and a single one is too much work for a read to pause in time. */
bool huge_filter_prepare(StepBuilder* step, const Node* node);
