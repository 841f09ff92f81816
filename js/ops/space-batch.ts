import { Op } from '../generated/ops.js';
import { pushBlockAxis, pushPadAxis } from '../generated/params.js';
import { check, checkCounts, checkPairs, type Pairs } from './checks.js';
import type { Context, Operand } from './context.js';
import { move } from './layout.js';
import { sizeOf } from './shapes.js';

/** Checks the blocks and their paddings or crops, and returns the op's parameters. */
function blockParams(x: Operand, blockShape: number[], name: string, pairs: Pairs) {
  checkCounts('blockShape', blockShape, blockShape?.length, 1);
  check(
    blockShape.length < x.shape.length,
    () => `blockShape [${blockShape}] needs an input of rank above ${blockShape.length}`,
  );
  checkPairs(name, pairs, blockShape.length);
  const params: number[] = [];
  for (const size of blockShape) pushBlockAxis(params, size);
  for (const [before] of pairs) pushPadAxis(params, before);
  return params;
}

export function spaceToBatch(
  context: Context,
  x: Operand,
  blockShape: number[],
  paddings: Pairs,
): Operand {
  const params = blockParams(x, blockShape, 'paddings', paddings);
  const shape = [...x.shape];
  shape[0] *= sizeOf(blockShape);
  blockShape.forEach((block, index) => {
    const padded = paddings[index][0] + x.shape[index + 1] + paddings[index][1];
    check(padded % block === 0, () => `the padded size ${padded} is no multiple of ${block}`);
    shape[index + 1] = padded / block;
  });
  return move(context, Op.spaceToBatch, x, shape, params);
}

export function batchToSpace(
  context: Context,
  x: Operand,
  blockShape: number[],
  crops: Pairs,
): Operand {
  const params = blockParams(x, blockShape, 'crops', crops);
  const shape = [...x.shape];
  const cells = sizeOf(blockShape);
  check(shape[0] % cells === 0, () => `the batch of ${shape[0]} is no multiple of ${cells}`);
  shape[0] /= cells;
  blockShape.forEach((block, index) => {
    const whole = x.shape[index + 1] * block;
    shape[index + 1] = whole - crops[index][0] - crops[index][1];
    check(shape[index + 1] >= 0, () => `the crops [${crops[index]}] exceed the size ${whole}`);
  });
  return move(context, Op.batchToSpace, x, shape, params);
}
