/** What a file may ask for. docs/onnx.md states these to users. */
export const limits = {
  /** Of protobuf messages. A graph inside an attribute of a node takes three levels. */
  messageDepth: 100,
  /** Fields in the whole file. An empty message takes two bytes there, and a hundred here. */
  fields: 2 ** 24,
  /** Of subgraphs and calls of functions, counted together. */
  graphDepth: 32,
  /** Nodes, once each call of a function has been replaced by its body. */
  nodes: 2 ** 19,
  rank: 32,
  /** The kernel ops in one program. */
  records: 2 ** 20,
  /** Of a tensor whose values a lowering makes or reads in JavaScript, such as a shape. */
  settingSize: 2 ** 22,
} as const;
