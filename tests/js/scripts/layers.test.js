import assert from 'node:assert/strict';
import { test } from 'node:test';
import { layerFaults } from '../../../scripts/lib/layers.js';

test('the lint finds each kind of import that does not point down', () => {
  const cases = [
    ['js/ops/a.ts', "import type { Tensor } from '@tensorflow/tfjs-core';"],
    ['js/onnx/nodes/a.ts', "import {\n  util,\n} from '@tensorflow/tfjs-core';"],
    ['js/onnx/a.ts', "export * from '../tfjs/store.js';"],
    ['js/tfjs/a.ts', "import '../onnx/session.js';"],
    ['js/loader/a.ts', "type Wasm = import('../runtime/abi.js').WasmExports;"],
    ['js/jit/a.ts', "import { jitInt8 } from '../int8/model.js';"],
    ['js/runtime/a.ts', "import { jit } from '../api.js';"],
    ['js/unlisted/a.ts', ''],
    ['src/ir/a.c', '#include "planner/plan.h"'],
  ];
  for (const [file, text] of cases) assert.equal(layerFaults(file, text).length, 1, file);
});
