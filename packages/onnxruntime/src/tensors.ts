// Copies between onnxruntime's tensors and the heap.
import { Tensor as OrtTensor } from 'onnxruntime-common';
import { checkFeed, type TensorInfo } from '../../../js/onnx/graph/signature.js';
import { type Tensor, valuesOf } from '../../../js/onnx/run/values.js';
import {
  dtypeOf,
  type ElementArray,
  elementArrays,
  narrowInt64,
  widenToInt64,
} from '../../../js/onnx/types.js';
import { sameShape } from '../../../js/ops/shapes.js';
import { checkedSize } from '../../../js/runtime/limits.js';
import type { Runtime } from '../../../js/runtime/runtime.js';

/** Libraries assign to a tensor's `dims` and `cpuData`, so nothing here relies on its `size`. */
export function intoHeap(runtime: Runtime, feed: OrtTensor, info: TensorInfo): Tensor {
  const { name, type } = info;
  if (!Array.isArray(feed?.dims)) throw new Error(`the input '${name}' must be a Tensor`);
  const shape = [...feed.dims];
  checkFeed(info, feed.type, shape);
  const [data, size] = [feed.data as ElementArray, checkedSize(shape)];
  if (data?.length !== size || data.BYTES_PER_ELEMENT !== elementArrays[type].BYTES_PER_ELEMENT) {
    throw new Error(
      `the input '${name}' must have ${size} values in a ${elementArrays[type].name}`,
    );
  }
  const { values, isSaturated } =
    type === 'int64'
      ? narrowInt64(new Int32Array(data.buffer, data.byteOffset, 2 * size))
      : { values: data as Float32Array, isSaturated: false };
  return { id: runtime.create(values, size, dtypeOf(type)), shape, type, isSaturated };
}

function dataOf(runtime: Runtime, tensor: Tensor): ElementArray {
  const [values, { type }] = [valuesOf(runtime, tensor), tensor];
  if (type === 'int64') return widenToInt64(values as Int32Array);
  return type === 'int8' || type === 'uint8' ? new elementArrays[type](values) : values;
}

/** Fills `target` if the caller has given one. */
export function fromHeap(
  runtime: Runtime,
  tensor: Tensor,
  name: string,
  target: OrtTensor | null,
): OrtTensor {
  const { type, shape } = tensor;
  if (target === null) return new OrtTensor(type, dataOf(runtime, tensor), [...shape]);
  if (target.type !== type || !sameShape(target.dims, shape)) {
    throw new Error(`the tensor for the output '${name}' must be ${type} of [${shape}]`);
  }
  (target.data as Float32Array).set(dataOf(runtime, tensor) as Float32Array);
  return target;
}
