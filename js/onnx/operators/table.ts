// Every operator, by its domain, its name and the version from which a row holds.
import { activationOperators } from './activations.js';
import { attentionOperators } from './attention.js';
import { controlFlowOperators } from './control-flow.js';
import { convolutionOperators } from './convolutions.js';
import { decoderOperators } from './decoders.js';
import { generatorOperators } from './generators.js';
import { indexingOperators } from './indexing.js';
import { layoutOperators } from './layout.js';
import { lossOperators } from './losses.js';
import { mathOperators } from './math.js';
import { microsoftOperators } from './microsoft.js';
import { normOperators } from './norms.js';
import type { Operator, Operators } from './operator.js';
import { poolOperators } from './pools.js';
import { productOperators } from './products.js';
import { microsoftQuantizationOperators, quantizationOperators } from './quantization.js';
import { quantizedWeightOperators } from './quantized-weights.js';
import { recurrentOperators } from './recurrent.js';
import { reductionOperators } from './reductions.js';
import { resizeOperators } from './resize.js';
import { samplingOperators } from './sampling.js';
import { selectionOperators } from './selection.js';
import { shapeOperators } from './shapes.js';
import { signalOperators } from './signals.js';

/** The versions of the standard domain whose meanings the rows follow. */
export const opsets = { least: 7, most: 27 } as const;

export const domains: Record<string, Operators> = {
  '': {
    ...activationOperators,
    ...attentionOperators,
    ...controlFlowOperators,
    ...convolutionOperators,
    ...generatorOperators,
    ...indexingOperators,
    ...layoutOperators,
    ...lossOperators,
    ...mathOperators,
    ...normOperators,
    ...poolOperators,
    ...productOperators,
    ...quantizationOperators,
    ...recurrentOperators,
    ...reductionOperators,
    ...resizeOperators,
    ...samplingOperators,
    ...selectionOperators,
    ...shapeOperators,
    ...signalOperators,
  },
  'com.microsoft': {
    ...decoderOperators,
    ...microsoftOperators,
    ...microsoftQuantizationOperators,
    ...quantizedWeightOperators,
  },
};

/** By domain and name, the rows with the newest first. */
const rows = new Map<string, { since: number; operator: Operator }[]>();

for (const [domain, operators] of Object.entries(domains)) {
  for (const [key, operator] of Object.entries(operators)) {
    const [name, since = 0] = key.split('@');
    const versions = [...(rows.get(`${domain} ${name}`) ?? []), { since: Number(since), operator }];
    rows.set(
      `${domain} ${name}`,
      versions.sort((a, b) => b.since - a.since),
    );
  }
}

export function findOperator(domain: string, name: string, version: number): Operator | undefined {
  return rows.get(`${domain} ${name}`)?.find(({ since }) => since <= version)?.operator;
}
