export const sizeOf = (shape) => shape.reduce((product, size) => product * size, 1);

const specialFloats = [NaN, Infinity, -Infinity, 0, -0];

/** A seeded source of test cases. Its tensors are plain `{ shape, dtype, values }`. */
export class Random {
  constructor(seed) {
    this.state = seed;
  }

  /** In [0, 1): a counter through an integer hash. */
  next() {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** Both ends are included. */
  int(low, high) {
    return low + Math.floor(this.next() * (high - low + 1));
  }

  float(low = -1, high = 1) {
    return Math.fround(low + this.next() * (high - low));
  }

  chance(probability = 0.5) {
    return this.next() < probability;
  }

  pick(choices) {
    return choices[this.int(0, choices.length - 1)];
  }

  list(length, draw) {
    return Array.from({ length }, (_, index) => draw(index));
  }

  shape(rank, low = 1, high = 5) {
    return this.list(rank, () => this.int(low, high));
  }

  /** A shape that broadcasts to the given one. */
  broadcastable(shape) {
    const trailing = shape.slice(this.chance() ? 0 : this.int(0, shape.length));
    return trailing.map((size) => (this.chance(0.3) ? 1 : size));
  }

  /**
   * `low` and `high` bound the numbers. `special` is the share of floats that are NaN, infinite or
   * zero. complex64 values are interleaved.
   */
  tensor(shape, dtype = 'float32', { low, high, special = 0 } = {}) {
    const float = () => (this.chance(special) ? this.pick(specialFloats) : this.float(low, high));
    const draw = {
      float32: float,
      complex64: float,
      int32: () => this.int(low ?? -9, high ?? 9),
      bool: () => this.int(0, 1),
      string: () => this.list(this.int(0, 2), () => this.pick(['a', 'b', 'é'])).join(''),
    }[dtype];
    const length = sizeOf(shape) * (dtype === 'complex64' ? 2 : 1);
    return { shape, dtype, values: this.list(length, draw) };
  }
}
