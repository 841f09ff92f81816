import {
  backend_util,
  type CropAndResizeAttrs,
  type CropAndResizeInputs,
  type KernelConfig,
  type RotateWithOffsetAttrs,
  type RotateWithOffsetInputs,
  type TransformAttrs,
  type TransformInputs,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import {
  cropAndResizeParams,
  FillMode,
  rotateParams,
  transformParams,
} from '../../generated/params.js';
import { asFloat, asNumber, cast, check, checkCounts, checkRank, fill } from '../../ops/index.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';

const interpolations = ['nearest', 'bilinear'];
const fillModes = Object.values(FillMode).filter((mode) => typeof mode === 'string');
const opaque = 255;

function checkChoice(name: string, value: string, choices: string[]): void {
  check(choices.includes(value), () => `${name} must be ${choices.join(' or ')}, not ${value}`);
}

/** A fill colour gives red, green and blue; a fourth channel is opaque. */
function fillPixel(context: Context, value: number | number[], channels: number): TensorInfo {
  if (typeof value === 'number') return fill(context, [channels], 'float32', value);
  const pixel = [...value.slice(0, 3), opaque].slice(0, channels);
  check(
    channels <= 4 && value.length >= Math.min(channels, 3),
    () => `the fill colour [${value}] does not suit ${channels} channels`,
  );
  return context.upload(pixel, [channels], 'float32');
}

export const imageConfigs: KernelConfig[] = [
  kernel<CropAndResizeInputs, CropAndResizeAttrs>('CropAndResize', (context, inputs, attrs) => {
    const { image, boxes, boxInd } = inputs;
    const { cropSize, method = 'bilinear', extrapolationValue = 0 } = attrs;
    checkRank('image', image, 4);
    checkRank('boxes', boxes, 2);
    checkCounts('cropSize', cropSize, 2);
    checkChoice('method', method, interpolations);
    return context.run(
      Op.cropAndResize,
      [asNumber(context, image), asFloat(context, boxes), boxInd],
      { shape: [boxes.shape[0], ...cropSize, image.shape[3]], dtype: 'float32' },
      cropAndResizeParams(method === 'bilinear', extrapolationValue),
    );
  }),

  kernel<TransformInputs, TransformAttrs>('Transform', (context, { image, transforms }, attrs) => {
    const { interpolation, fillMode = 'constant', fillValue = 0 } = attrs;
    checkRank('image', image, 4);
    const [batch, height, width, channels] = image.shape;
    const plane = attrs.outputShape ?? [height, width];
    checkCounts('outputShape', plane, 2);
    checkChoice('interpolation', interpolation, interpolations);
    checkChoice('fillMode', fillMode, fillModes);
    const warped = context.run(
      Op.transform,
      [asFloat(context, image), fillPixel(context, fillValue, channels), transforms],
      { shape: [batch, ...plane, channels], dtype: 'float32' },
      transformParams(interpolation === 'bilinear', FillMode[fillMode]),
    );
    return cast(context, warped, image.dtype);
  }),

  kernel<RotateWithOffsetInputs, RotateWithOffsetAttrs>(
    'RotateWithOffset',
    (context, { image }, { radians, fillValue = 0, center = 0.5 }) => {
      checkRank('image', image, 4);
      const [, height, width, channels] = image.shape;
      const pivot = backend_util.getImageCenter(center, height, width);
      const rotated = context.run(
        Op.rotate,
        [asFloat(context, image), fillPixel(context, fillValue, channels)],
        { shape: image.shape, dtype: 'float32' },
        rotateParams(Math.cos(radians), Math.sin(radians), ...pivot),
      );
      return cast(context, rotated, image.dtype);
    },
  ),
];
