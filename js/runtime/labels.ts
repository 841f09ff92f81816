// Names for the steps of a timed plan, such as those of layers. A record carries only a number.
const labelShift = 16;
const mostLabels = 2 ** 15 - 1;

const names: string[] = [];
const numbers = new Map<string, number>();

/** The bits that give a record this name, when they are ORed into its op. */
export function labelBits(name: string): number {
  if (!numbers.has(name) && names.length < mostLabels) numbers.set(name, names.push(name));
  return (numbers.get(name) ?? 0) << labelShift;
}

export const withNames = (text: string) =>
  text.replace(/ @(\d+)/g, (_, number) => ` @${names[number - 1]}`);
