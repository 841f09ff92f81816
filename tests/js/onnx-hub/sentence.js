// "The quick brown fox jumps over the lazy dog.", as all-MiniLM-L6-v2 takes it.
const tokens = [101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012, 102];

const row = (valueFor) => ({
  type: 'int64',
  dims: [1, tokens.length],
  data: BigInt64Array.from(tokens, valueFor),
});

export const sentence = {
  input_ids: row(BigInt),
  attention_mask: row(() => 1n),
  token_type_ids: row(() => 0n),
};
