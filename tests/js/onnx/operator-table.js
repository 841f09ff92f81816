// The text of docs/onnx-operators.md, from the importer's table and the results of the node tests.
import { join } from 'node:path';
import { build } from 'esbuild';
import { root } from '../../../scripts/lib/paths.js';
import { onnxVersion } from './node-tests.js';

export const operatorTableFile = join(root, 'docs/onnx-operators.md');

async function importTable() {
  const entryPoints = [join(root, 'js/onnx/operators/table.ts')];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: 'esm', write: false });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
}

const lacksOf = ({ outcome, detail }) =>
  outcome === 'refused' ? detail.split('is not supported: ')[1].split('; ') : [];

/** `results` holds each node test with what `runNodeTest` gave for it. */
export async function operatorTable(results) {
  const { domains, opsets } = await importTable();
  const names = Object.entries(domains).flatMap(([domain, rows]) =>
    Object.keys(rows).map((key) => (domain ? `${domain}.` : '') + key.split('@')[0]),
  );
  const lacks = [...new Set(results.flatMap(lacksOf))].sort();
  const passed = (tests) => tests.filter(({ outcome }) => outcome === 'passed').length;
  const rows = [...new Set(names)].sort().map((name) => {
    const tests = results.filter(({ ops }) => ops.includes(name));
    const refused = lacks.flatMap((lack) =>
      lack.startsWith(`${name} with `) ? lack.split(' with ')[1] : [],
    );
    const score = tests.length > 0 ? `${passed(tests)} of ${tests.length}` : '';
    return `| ${name} | ${score} | ${refused.join(', ')} |`;
  });
  const missing = lacks.filter((lack) => !lack.includes(' ') && !names.includes(lack));
  return `# ONNX operators

\`npm run docs\` writes this page. It lists the operators that [ONNX models](onnx.md) may use, in opsets
${opsets.least} to ${opsets.most}.

ONNX ${onnxVersion} has ${results.length} tests of single nodes whose inputs and outputs are of the supported types. Of those,
${passed(results)} pass, and none gives a wrong value. A test counts for each operator that is in it, and most of those
that do not pass are refused for another operator or for an old opset. Operators without a test there are
compared with onnxruntime-web, and random ones with their distributions.

| Operator | Tests that pass | Refused with |
|---|---:|---|
${rows.join('\n')}

## Not supported

The tests also use these operators, which are refused: ${missing.join(', ')}.

So are the operators on sequences and strings, Scan before opset 9, and Dropout in training mode.
`;
}
