// Small GraphModels, written by hand.
import { loadGraphModelSync } from '@tensorflow/tfjs-converter';

/** `nodes` maps a name to `[op, ...inputs]`, and `constants` to `[dtype, shape, ...values]`. */
export function graphOf(nodes, constants = {}) {
  const frame = { frame_name: { s: btoa('loop') } };
  const attributes = { Enter: frame, ConstantEnter: { ...frame, is_constant: { b: true } } };
  const node = [
    { name: 'x', op: 'Placeholder' },
    ...Object.keys(constants).map((name) => ({ name, op: 'Const' })),
    ...Object.entries(nodes).map(([name, [op, ...input]]) => {
      return { name, op: op.replace('Constant', ''), input, attr: attributes[op] };
    }),
  ];
  const weights = Object.entries(constants).map(([name, [dtype, shape, ...values]]) => {
    const bytes = (dtype === 'int32' ? Int32Array : Float32Array).from(values).buffer;
    return { spec: { name, dtype, shape }, bytes };
  });
  return loadGraphModelSync({
    modelTopology: { node, versions: {} },
    weightSpecs: weights.map(({ spec }) => spec),
    weightData: weights.map(({ bytes }) => bytes),
  });
}

export const float = (value) => ['float32', [], value];
export const int = (value) => ['int32', [], value];
