import { test } from 'node:test';
import { check, sweep } from '../support/differential.js';
import { checkRefusals, drawTensor, moving } from '../support/moves.js';
import { coordinates } from '../support/naive.js';
import { Random, sizeOf } from '../support/random.js';

function padding(x, paddings, attrs, name, fold, outside) {
  const shape = x.shape.map((length, axis) => paddings[axis][0] + length + paddings[axis][1]);
  const sourceOf = (at) => at.map((i, axis) => fold(i - paddings[axis][0], x.shape[axis]));
  return moving(name, x, { paddings, ...attrs }, shape, sourceOf, outside);
}

const drawPaddings = (random, shape, most) =>
  shape.map((length) =>
    random.list(2, () => (random.chance(1 / shape.length) ? random.int(0, most(length)) : 0)),
  );

sweep('PadV2', 120, (random) => {
  const x = drawTensor(random);
  const constantValue =
    { int32: 2 ** 30 + 1, bool: 1, string: 'pad' }[x.dtype] ?? random.pick([0, -1.5, NaN]);
  const paddings = drawPaddings(random, x.shape, () => 5);
  return padding(x, paddings, { constantValue }, 'PadV2', (i) => i, constantValue);
});

sweep('negative padding crops', 150, (random) => {
  const x = drawTensor(random);
  const paddings = x.shape.map((length) => {
    const before = random.int(-length - 1, 2);
    return [before, random.int(-length - before, 3)];
  });
  const constantValue = x.dtype === 'string' ? 'pad' : 1;
  return padding(x, paddings, { constantValue }, 'PadV2', (i) => i, constantValue);
});

sweep('MirrorPad', 150, (random) => {
  const x = drawTensor(random);
  const mode = random.pick(['reflect', 'symmetric']);
  const repeat = Number(mode === 'symmetric');
  const paddings = drawPaddings(random, x.shape, (n) => Math.max(0, Math.min(n - 1 + repeat, 17)));
  const fold = (i, length) => (i < 0 ? -i - repeat : Math.min(i, 2 * length - 2 + repeat - i));
  return padding(x, paddings, { mode }, 'MirrorPad', fold);
});

/** The shapes on both sides of a space-to-batch, and the margins that lie between them. */
function drawBlocks(random) {
  const spatial = random.pick([1, 2, 2, 2, 3, 6]);
  const blockShape = random.shape(spatial, 1, spatial > 2 ? 2 : 4);
  const counts = random.shape(spatial, 1, spatial > 2 ? 2 : 3).with(-1, random.int(1, 6));
  const margins = blockShape.map((block, axis) => {
    const before = random.chance(0.3) ? 0 : random.int(0, block * counts[axis] - 1);
    return [
      before,
      random.int(0, Math.min(block * counts[axis] - before, 3) - Number(random.chance(0.9))),
    ];
  });
  const lengths = margins.map(
    ([before, after], axis) => blockShape[axis] * counts[axis] - before - after,
  );
  const [batch, channels] = [random.int(1, 2), random.pick([[], [1], [2], [3], [4], [5], [3, 3]])];
  const space = [batch, ...lengths, ...channels];
  return {
    blockShape,
    margins,
    space,
    batched: [batch * sizeOf(blockShape), ...counts, ...channels],
  };
}

sweep('SpaceToBatchND', 120, (random) => {
  const { blockShape, margins, space, batched } = drawBlocks(random);
  const offsets = coordinates(blockShape);
  const sourceOf = ([entry, ...rest]) => {
    const offset = offsets[Math.floor(entry / space[0])];
    const unfold = (i, axis) =>
      axis < offset.length ? i * blockShape[axis] + offset[axis] - margins[axis][0] : i;
    return [entry % space[0], ...rest.map(unfold)];
  };
  const attrs = { blockShape, paddings: margins };
  return moving('SpaceToBatchND', drawTensor(random, space), attrs, batched, sourceOf);
});

sweep('BatchToSpaceND', 120, (random) => {
  const { blockShape, margins, space, batched } = drawBlocks(random);
  const sourceOf = ([entry, ...rest]) => {
    const padded = margins.map(([before], axis) => rest[axis] + before);
    const group = padded.reduce(
      (sum, i, axis) => sum * blockShape[axis] + (i % blockShape[axis]),
      0,
    );
    const indices = padded.map((i, axis) => Math.floor(i / blockShape[axis]));
    return [group * space[0] + entry, ...indices, ...rest.slice(padded.length)];
  };
  const attrs = { blockShape, crops: margins };
  return moving('BatchToSpaceND', drawTensor(random, batched), attrs, space, sourceOf);
});

test('a padding of one axis crosses the edge of a band, and the rule for bands', () => {
  for (const shape of [
    [1201, 3],
    [2, 4094],
    [2, 4095],
  ]) {
    check(
      padding(
        new Random(7).tensor(shape),
        [
          [0, 0],
          [1, 1],
        ],
        { constantValue: 7 },
        'PadV2',
        (i) => i,
        7,
      ),
    );
  }
});

test('bad paddings and blocks are refused by name', () => {
  checkRefusals([
    ['PadV2', { paddings: [[1, 1]] }, /2 pairs/],
    [
      'PadV2',
      {
        paddings: [
          [1, -9],
          [0, 0],
        ],
      },
      /crop more than/,
    ],
    [
      'MirrorPad',
      {
        paddings: [
          [0, 0],
          [3, 0],
        ],
        mode: 'reflect',
      },
      /axis 1 must be at most 2/,
    ],
    [
      'MirrorPad',
      {
        paddings: [
          [0, 0],
          [1, 0],
        ],
        mode: 'wrap',
      },
      /mode must be/,
    ],
    ['SpaceToBatchND', { blockShape: [2], paddings: [[0, 0]] }, /no multiple of 2/],
    ['SpaceToBatchND', { blockShape: [0], paddings: [[0, 0]] }, /blockShape must be/],
    ['BatchToSpaceND', { blockShape: [3], crops: [[0, 0]] }, /no multiple of 3/],
    ['BatchToSpaceND', { blockShape: [2], crops: [[4, 3]] }, /exceed/],
    ['BatchToSpaceND', { blockShape: [2, 2], crops: [] }, /rank above 2/],
  ]);
});
