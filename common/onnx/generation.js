// Feeds a decoder as transformers.js does. Its inputs are the ids, the mask, the positions, the cache
// and perhaps the flag of a merged decoder, and its outputs are the logits and the cache.

export class Generation {
  length = 0;

  constructor(ort, session, batch = 1) {
    Object.assign(this, { ort, session, batch });
    this.cache = session.inputMetadata
      .filter(({ type }) => type === 'float32')
      .map(
        ({ shape: [, heads, , depth] }) => new ort.Tensor('float32', [], [batch, heads, 0, depth]),
      );
  }

  /** Another generation, which goes on from the same cache. */
  fork() {
    return Object.assign(new Generation(this.ort, this.session), this);
  }

  /** Takes as many tokens for each sequence of the batch, and returns the logits. */
  async feed(tokens) {
    const { ort, session, batch, length: past } = this;
    const count = tokens.length / batch;
    const integers = (width, valueAt) => {
      const values = BigInt64Array.from({ length: batch * width }, (_, i) => BigInt(valueAt(i)));
      return new ort.Tensor('int64', values, [batch, width]);
    };
    const inputs = [
      integers(count, (i) => tokens[i]),
      integers(past + count, () => 1),
      integers(count, (i) => past + (i % count)),
      ...this.cache,
      new ort.Tensor('bool', [past > 0]),
    ];
    const outputs = await session.run(
      Object.fromEntries(session.inputNames.map((name, at) => [name, inputs[at]])),
    );
    const [logits, ...cache] = session.outputNames.map((name) => outputs[name]);
    Object.assign(this, { cache, length: past + count });
    return logits;
  }
}
