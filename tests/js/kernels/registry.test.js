import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { onCpu } from '../support/backend.js';
import { check, checkRefusal, evaluate } from '../support/differential.js';
import { kernelNames, kernelTable, kernelTablePath } from '../support/kernel-table.js';
import { acceptedDtypes, callSample, dtypes, sampledKernels } from '../support/samples.js';

/** tfjs-core looks for the first, and programs for tfjs-backend-wasm may run the second by name. */
const beyondCpu = ['FromPixels', 'LogicalXor'];

test("all of cpu's 172 kernels are registered, and each has a sample call", () => {
  assert.equal(kernelNames('cpu').length, 172);
  assert.deepEqual(kernelNames('wasm'), [...kernelNames('cpu'), ...beyondCpu].sort());
  assert.deepEqual(sampledKernels.toSorted(), kernelNames('wasm'));
});

test('docs/kernels.md is current; `npm run docs` rewrites it', () => {
  assert.equal(readFileSync(kernelTablePath, 'utf8'), kernelTable());
});

/** Samples whose results are not cpu's, on purpose. */
const differences = [
  // cpu's FloorDiv gives int32, its Multinomial draws the same numbers for every row, and its
  // Draw returns a tensor that nobody disposes.
  /^(FloorDiv float32|Multinomial|Draw)/,
  // cpu misreads a complex operand that broadcasts, and pads strings with undefined.
  /^((Add|Sub|Multiply) complex64|PadV2 string)/,
  // Logic always gives bool here, and arithmetic on bool gives 0 or 1.
  /^(Logical(And|Or)|All|Any) (float32|int32)/,
  /^(?!Logical|All|Any|Select|Cast).* bool/,
  // cpu counts padding in these, sends ties to the last cell, or ignores halfPixelCenters.
  /^(AvgPool|AvgPool3D|MaxPool3D|Resize\w+)Grad/,
  // cpu truncates these to int32, or turns a sum of int32 into floats.
  /(Conv[23]D|Conv2dNative|AvgPool3D|Grad|UnsortedSegmentSum) int32/,
];

for (const name of sampledKernels) {
  test(`${name} takes cpu's dtypes and agrees with it, and refuses others by name`, () => {
    const ours = acceptedDtypes(name);
    const theirs = onCpu(() => acceptedDtypes(name));
    assert.ok(ours.length > 0, 'the sample is not valid');
    // cpu also lets strings into arithmetic, with no meaningful result.
    for (const dtype of theirs.filter((dtype) => dtype === 'float32' || dtype === 'int32')) {
      assert.ok(ours.includes(dtype), `${dtype} is refused`);
    }
    for (const dtype of dtypes) {
      const run = () => callSample(name, dtype).outputs;
      const differs = differences.some((pattern) => pattern.test(`${name} ${dtype}`));
      if (ours.includes(dtype) && theirs.includes(dtype) && !differs) check({ run });
      try {
        evaluate(run);
      } catch {
        checkRefusal(run, new RegExp(`^${name}: `));
      }
    }
  });
}
