// Inputs for a .onnx file, and the comparison of its outputs. It runs in pages too.

const arrays = { float32: Float32Array, int32: Int32Array };

/** `{type, data, dims}` by name, with values that depend only on the seed. */
export function inputsFor({ inputs }, seed = 0) {
  let state = 1 + seed;
  const draw = ([low, high]) => {
    state = (state * 48271) % 2147483647;
    return low + ((high - low) * state) / 2147483647;
  };
  const tensorFor = ({ dtype, shape, range, values }) => {
    const length = shape.reduce((size, each) => size * each, 1);
    const data = (arrays[dtype] ?? Int32Array).from(
      values ?? { length },
      (value) => value ?? draw(range),
    );
    return {
      type: dtype,
      data: dtype === 'int64' ? BigInt64Array.from(data, BigInt) : data,
      dims: shape,
    };
  };
  return Object.fromEntries(inputs.map((input) => [input.name, tensorFor(input)]));
}

/** `tensors` holds `{type, data, dims}` by name. */
export const feedsFor = (ort, tensors) =>
  Object.fromEntries(
    Object.entries(tensors).map(([name, { type, data, dims }]) => [
      name,
      new ort.Tensor(type, data, dims),
    ]),
  );

/** Throws unless each output has the expected type and shape, and its largest error is that share of its largest value. */
export function assertOutputsAgree(actual, expected, tolerance = 1e-3) {
  for (const [name, { type, dims, data }] of Object.entries(expected)) {
    const got = actual[name];
    if (got.type !== type || `${got.dims}` !== `${dims}`) {
      throw new Error(`${name} is ${got.type} [${got.dims}], not ${type} [${dims}]`);
    }
    const largest = data.reduce(
      (most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most),
      0,
    );
    const limit = type === 'float32' ? tolerance * largest : 0;
    const at = data.findIndex(
      (value, i) =>
        !Object.is(got.data[i], value) && !(Math.abs(Number(got.data[i] - value)) <= limit),
    );
    if (at >= 0) throw new Error(`${name}[${at}] is ${got.data[at]}, not ${data[at]}`);
  }
}

/** The length of the difference, over the length of the expected values. */
export function relativeDistance(actual, expected) {
  const lengthOf = (valueAt) => Math.sqrt(expected.reduce((sum, _, i) => sum + valueAt(i) ** 2, 0));
  return lengthOf((i) => actual[i] - expected[i]) / lengthOf((i) => expected[i]);
}
