/* A variable that is assigned a pending value keeps its former one until the new one is computed.
 * Otherwise a training step that ran out of memory would cost a model its weights. */
#pragma once

/* Lets go of a value that tfx_tensor_retire has held and no tensor has succeeded. */
void former_values_drop_retired(void);

void former_values_reset(void);
