// gzip finds repeats only within 32 KB, so functions that resemble one another should lie together.
import { deflateRawSync } from 'node:zlib';

const codeSection = 10;
/** Functions are compared by their phrases of these lengths. No one setting is best for every binary. */
const phraseLengths = [4, 5];
/** A function counts for less as this many bytes follow it. */
const fadingLengths = [10_000, 13_000, 16_000, 20_000];
/** Keeps tiny functions, of which every phrase is common, from coming first. */
const extraPhrases = 20;

function functionBodies(binary) {
  let at = 8;
  function number() {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      value |= (binary[at] & 127) << shift;
      if (binary[at++] < 128) return value;
    }
  }
  function sized() {
    const length = number();
    at += length;
    return binary.toString('latin1', at - length, at);
  }
  while (binary[at++] !== codeSection) sized();
  number();
  return Array.from({ length: number() }, sized);
}

function phrasesOf(body, phraseBytes) {
  const length = Math.max(body.length - phraseBytes + 1, 0);
  return new Set(Array.from({ length }, (_, at) => body.slice(at, at + phraseBytes)));
}

/** Gives each function the most phrases in common with those before it. */
function greedyOrder(bodies, phraseBytes, fadingBytes) {
  const phrases = bodies.map((body) => phrasesOf(body, phraseBytes));
  const holders = new Map();
  phrases.forEach((own, index) => {
    for (const phrase of own) {
      if (!holders.has(phrase)) holders.set(phrase, []);
      holders.get(phrase).push(index);
    }
  });
  const left = new Set(bodies.keys());
  const order = [];
  let scores = new Float64Array(bodies.length);
  const likeness = (index) => scores[index] / (phrases[index].size + extraPhrases);
  while (left.size > 0) {
    const next = [...left].reduce((best, index) =>
      likeness(index) > likeness(best) ? index : best,
    );
    left.delete(next);
    order.push(next);
    const fading = Math.exp(-bodies[next].length / fadingBytes);
    scores = scores.map((score) => score * fading);
    for (const phrase of phrases[next]) {
      const sharers = holders.get(phrase);
      for (const index of sharers) scores[index] += 1 / sharers.length;
    }
  }
  return order;
}

/** The order of a binary's functions that compresses best, of those that the settings give. */
export function orderByLikeness(binary) {
  const bodies = functionBodies(binary);
  const measured = (order) => {
    const code = Buffer.from(order.map((index) => bodies[index]).join(''), 'latin1');
    return { order, bytes: deflateRawSync(code).length };
  };
  return phraseLengths
    .flatMap((phrase) =>
      fadingLengths.map((fading) => measured(greedyOrder(bodies, phrase, fading))),
    )
    .reduce((best, each) => (each.bytes < best.bytes ? each : best)).order;
}
