// A decoder of Llama's kind in the forms that exporters write.
import { TensorProto_DataType as DataType } from 'onnx-buf';
import { BoolArray, encodeModel, float, OnnxGraph } from './graph.js';

/** The shape of SmolLM2-135M. */
export const smolLm = {
  layers: 30,
  heads: 9,
  keyHeads: 3,
  depth: 64,
  inner: 1536,
  words: 49152,
  theta: 1e5,
};

const longest = 4096;

function seededValues(length, limit, seed) {
  const values = new Float32Array(length);
  let state = Math.imul(seed, 0x9e3779b1);
  for (let i = 0; i < length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    values[i] = (limit * state) / 2 ** 31;
  }
  return values;
}

const floatProducts = (graph) => (x, values, shape) =>
  graph.op('MatMul', [x, graph.constant(values, shape)]);

function angleTables(graph, { depth, theta = 1e4 }) {
  const half = depth / 2;
  const angle = (i) => Math.floor(i / half) * theta ** (-(i % half) / half);
  return [Math.cos, Math.sin].map((fn) => {
    const values = Float32Array.from({ length: longest * half }, (_, i) => fn(angle(i)));
    return graph.constant(values, [longest, half]);
  });
}

/** Shape arithmetic as PyTorch traces it: a few nodes for each length, wherever it is needed. */
function shapeHelpers(graph) {
  const lengthOf = (x, axis) =>
    graph.op('Gather', [graph.op('Shape', [x]), graph.integers([axis], [])]);
  const unsqueeze = (x, ...axes) => graph.op('Unsqueeze', [x, graph.integers(axes)]);
  const item = (each) => (typeof each === 'number' ? graph.integers([each]) : unsqueeze(each, 0));
  const list = (...items) => graph.op('Concat', items.map(item), { axis: 0 });
  const reshape = (x, ...items) => graph.op('Reshape', [x, list(...items)]);
  return { lengthOf, unsqueeze, list, reshape };
}

/** What to add to the scores, so that a query sees neither later keys nor padding. */
function maskBias(graph, { ids, mask }) {
  const { lengthOf, unsqueeze } = shapeHelpers(graph);
  const [count, total] = [ids, mask].map((x) => lengthOf(x, 1));
  const range = (first) => graph.op('Range', [first, total, graph.integers([1], [])]);
  const queries = unsqueeze(range(graph.op('Sub', [total, count])), 1);
  const isEarlier = graph.op('LessOrEqual', [range(graph.integers([0], [])), queries]);
  const isWord = graph.op('Cast', [unsqueeze(mask, 1, 2)], { to: DataType.BOOL });
  return graph.op('Where', [
    graph.op('And', [isEarlier, isWord]),
    ...[0, -1e30].map((value) => graph.scalar(value)),
  ]);
}

const rotary = (graph, x, positions, tables) =>
  graph.op('com.microsoft.RotaryEmbedding', [x, positions, ...tables]);

/** Each gives a writer of one layer's attention, which returns its output and its cache. */
const attentions = {
  plain(graph, sizes, inputs) {
    const { heads, keyHeads, depth } = sizes;
    const { lengthOf, unsqueeze, list, reshape } = shapeHelpers(graph);
    const bias = maskBias(graph, inputs);
    const [cos, sin] = angleTables(graph, sizes).map((table) => {
      const rows = unsqueeze(graph.op('Gather', [table, inputs.positions]), 1);
      return graph.op('Concat', [rows, rows], { axis: -1 });
    });
    const swap = (x, ...perm) => graph.op('Transpose', [x], { perm });
    const split = (x) => swap(reshape(x, lengthOf(x, 0), lengthOf(x, 1), -1, depth), 0, 2, 1, 3);
    const turn = (x) => {
      const [a, b] = graph.opWithOutputs(2, 'Split', [x], { axis: -1, num_outputs: 2 });
      const turned = graph.op('Concat', [graph.op('Neg', [b]), a], { axis: -1 });
      return graph.op('Add', [graph.op('Mul', [x, cos]), graph.op('Mul', [turned, sin])]);
    };
    const repeat = (x) => {
      const [batch, total] = [lengthOf(x, 0), lengthOf(x, 2)];
      const shape = list(batch, keyHeads, heads / keyHeads, total, depth);
      return reshape(graph.op('Expand', [unsqueeze(x, 2), shape]), batch, heads, total, depth);
    };
    /** PyTorch works out the default scale from the queries' shape. */
    const scaleFor = (q) => {
      if (!sizes.derivesScale) return graph.scalar(depth ** -0.25);
      const length = graph.op('Cast', [lengthOf(split(q), 3)], { to: DataType.FLOAT });
      return graph.op('Pow', [length, graph.scalar(-0.25)]);
    };
    return (q, k, v, past) => {
      const scaled = (x) => graph.op('Mul', [x, scaleFor(q)]);
      const cache = [turn(split(k)), split(v)].map((latest, at) =>
        past ? graph.op('Concat', [past[at], latest], { axis: 2 }) : latest,
      );
      const [keys, values] = cache.map(repeat);
      const scores = graph.op('MatMul', [scaled(turn(split(q))), scaled(swap(keys, 0, 1, 3, 2))]);
      const weights = graph.op('Softmax', [graph.op('Add', [scores, bias])]);
      const mixed = swap(graph.op('MatMul', [weights, values]), 0, 2, 1, 3);
      return [reshape(mixed, lengthOf(mixed, 0), lengthOf(q, 1), -1), ...cache];
    };
  },
  GroupQueryAttention(graph, sizes, { mask }) {
    const tables = angleTables(graph, sizes);
    const words = graph.op('ReduceSum', [mask, graph.integers([1])], { keepdims: 0 });
    const lengths = [
      graph.op('Sub', [words, graph.integers([1])]),
      shapeHelpers(graph).lengthOf(mask, 1),
    ].map((x) => graph.op('Cast', [x], { to: DataType.INT32 }));
    const attributes = { num_heads: sizes.heads, kv_num_heads: sizes.keyHeads, do_rotary: 1 };
    return (q, k, v, past) => {
      const inputs = [q, k, v, ...past, ...lengths, ...tables];
      return graph.opWithOutputs(3, 'com.microsoft.GroupQueryAttention', inputs, attributes);
    };
  },
  /** It has as many heads of keys as of queries. */
  MultiHeadAttention(graph, sizes, inputs) {
    const [tables, bias] = [angleTables(graph, sizes), maskBias(graph, inputs)];
    return (q, k, v, past) => {
      const turned = [q, k].map((x) => rotary(graph, x, inputs.positions, tables));
      const all = [...turned, v, undefined, undefined, bias, ...past];
      return graph.opWithOutputs(3, 'com.microsoft.MultiHeadAttention', all, {
        num_heads: sizes.heads,
      });
    };
  },
};

/** Gives weights by their names in Hugging Face's Llama. A matrix is [inputs, outputs]. */
function seededWeights() {
  let seed = 1;
  return (name, [rows, columns]) => {
    if (columns === undefined) return seededValues(rows, 0.2, seed++).map((value) => 1 + value);
    return seededValues(rows * columns, name.includes('embed') ? 1 : Math.sqrt(3 / rows), seed++);
  };
}

/** Returns the logits, and then the keys and values of each layer. */
function writeLayers(graph, sizes, inputs, { attention, products, weights = seededWeights() }) {
  const { layers, heads, keyHeads, depth, inner, words } = sizes;
  const width = heads * depth;
  const [attend, product] = [attentions[attention](graph, sizes, inputs), products(graph)];
  const dense = (name, x, ...shape) => product(x, weights(name, shape), shape);
  const constant = (name, ...shape) => graph.constant(weights(name, shape), shape);
  const norm = (name, x) =>
    graph.op('SimplifiedLayerNormalization', [x, constant(name, width)], { epsilon: float(1e-5) });
  let x = graph.op('Gather', [constant('model.embed_tokens', words, width), inputs.ids]);
  const cache = [];
  for (let layer = 0; layer < layers; layer++) {
    const named = (name) => `model.layers.${layer}.${name}`;
    const before = norm(named('input_layernorm'), x);
    const projections = Object.entries({ q: heads, k: keyHeads, v: keyHeads }).map(
      ([name, count]) => dense(named(`self_attn.${name}_proj`), before, width, count * depth),
    );
    const [mixed, ...present] = attend(...projections, inputs.past?.[layer]);
    cache.push(...present);
    x = graph.op('Add', [x, dense(named('self_attn.o_proj'), mixed, width, width)]);
    const after = norm(named('post_attention_layernorm'), x);
    const [gate, up] = ['gate', 'up'].map((name) =>
      dense(named(`mlp.${name}_proj`), after, width, inner),
    );
    const opened = graph.op('Mul', [graph.op('Mul', [gate, graph.op('Sigmoid', [gate])]), up]);
    x = graph.op('Add', [x, dense(named('mlp.down_proj'), opened, inner, width)]);
  }
  return [dense('lm_head', norm('model.norm', x), width, words), ...cache];
}

/**
 * Returns the fields of a model for `Generation`. `attention` is a key of `attentions`, and `products`
 * gives a graph's writer of products. A merged decoder has one branch for a prompt and one for a past.
 */
export function decoderModel(sizes, { isMerged, ...given } = {}) {
  const options = { attention: 'plain', products: floatProducts, ...given };
  const graph = new OnnxGraph();
  const [ids, mask, positions] = ['count', 'total', 'count'].map((length) =>
    graph.input(['batch_size', length], BigInt64Array),
  );
  const past = Array.from({ length: sizes.layers }, () =>
    [0, 1].map(() => graph.input(['batch_size', sizes.keyHeads, 'past', sizes.depth])),
  );
  const write = (into, past) => writeLayers(into, sizes, { ids, mask, positions, past }, options);
  if (!isMerged) return graph.model(...write(graph, past));
  const branch = (prefix, past) => {
    const inner = new OnnxGraph({ prefix });
    return inner.asAttribute(...write(inner, past));
  };
  const branches = { then_branch: branch('later_', past), else_branch: branch('first_') };
  const hasPast = graph.input([1], BoolArray);
  return graph.model(...graph.opWithOutputs(1 + 2 * sizes.layers, 'If', [hasPast], branches));
}

export const decoderToOnnx = (sizes, options) => encodeModel(decoderModel(sizes, options));
