import type { KernelConfig } from '@tensorflow/tfjs-core';
import { activationConfigs } from './activations.js';
import { complexConfigs } from './complex.js';
import { convConfigs } from './conv.js';
import { convGradientConfigs } from './conv-gradients.js';
import { dilationConfigs } from './dilation.js';
import { einsumConfig } from './einsum.js';
import { fftConfigs } from './fft.js';
import { generatorConfigs } from './generators.js';
import { imageConfigs } from './image.js';
import { indexingConfigs } from './indexing.js';
import { layoutConfigs } from './layout.js';
import { logicConfigs } from './logic.js';
import { lrnConfigs } from './lrn.js';
import { mathConfigs } from './math.js';
import { matMulConfigs } from './matmul.js';
import { padConfigs } from './pad.js';
import { pixelConfigs } from './pixels.js';
import { poolConfigs } from './pool.js';
import { raggedConfigs } from './ragged.js';
import { reduceConfigs } from './reduce.js';
import { resizeConfigs } from './resize.js';
import { segmentConfigs } from './segments.js';
import { selectionConfigs } from './selection.js';
import { spaceBatchConfigs } from './space-batch.js';
import { sparseConfigs } from './sparse.js';
import { stringConfigs } from './strings.js';
import { viewConfigs } from './views.js';

export const kernelConfigs: readonly KernelConfig[] = [
  // Elementwise
  ...mathConfigs,
  ...activationConfigs,
  ...logicConfigs,
  ...complexConfigs,
  ...viewConfigs,

  // Products
  ...matMulConfigs,
  einsumConfig,
  ...convConfigs,
  ...convGradientConfigs,

  // Layout
  ...layoutConfigs,
  ...padConfigs,
  ...spaceBatchConfigs,

  // Reductions and pooling
  ...reduceConfigs,
  ...lrnConfigs,
  ...poolConfigs,
  ...dilationConfigs,
  ...resizeConfigs,

  // Images
  ...imageConfigs,
  ...pixelConfigs,

  // Indexing, sorting and selection
  ...indexingConfigs,
  ...segmentConfigs,
  ...selectionConfigs,

  // Sparse, ragged and strings
  ...sparseConfigs,
  ...raggedConfigs,
  ...stringConfigs,

  // Generators and signals
  ...generatorConfigs,
  ...fftConfigs,
];
