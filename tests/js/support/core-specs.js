// tfjs-core's shipped specs, which only a bundler can load. Node and the browser share this entry.
import '@tensorflow/tfjs-core/dist/register_all_gradients.js';
import * as tf from '@tensorflow/tfjs-core/dist/index.js';
import { setTestEnvs } from '@tensorflow/tfjs-core/dist/jasmine_util.js';
import jasmineRequire from 'jasmine-core/lib/jasmine-core/jasmine.js';

export { tf };

/** Specs that pin a wrong value or a refusal. docs/gradients.md names the tests of the right ones. */
const replaced = [
  /^avgPool .* gradient x=\[3,3,1\] f=\[3,3\] s=1 p=explicit$/,
  /^mirrorPad .* (grad|gradient with clones)$/,
  /^(max|min) .* gradient: (1D, ties|ties, .*)$/,
  /^depthwiseConv2d gradients .* throws error on dilations > 1$/,
  /^pool .* (max|avg) x=\[2,2,3\] f=\[1,1\] s=2 p=1 fractional outputs default rounding$/,
];

/** Runs the specs whose names match, and returns how many passed and why any failed. */
export async function runSpecs(flags, filter) {
  const jasmine = jasmineRequire.core(jasmineRequire);
  const env = jasmine.getEnv();
  Object.assign(globalThis, jasmineRequire.interface(jasmine, env));
  jasmine.DEFAULT_TIMEOUT_INTERVAL = 60_000;
  const isWanted = (name) => filter.test(name) && !replaced.some((pattern) => pattern.test(name));
  env.configure({ random: false, specFilter: (spec) => isWanted(spec.getFullName()) });

  setTestEnvs([{ name: 'wasm', backendName: 'wasm', flags, isDataSync: true }]);
  // The specs look for a test environment as they load, so this cannot be an import.
  require('@tensorflow/tfjs-core/dist/tests.js');

  const outcome = { passed: 0, failures: [] };
  const report = ({ fullName = 'outside any suite', failedExpectations: [failure] }) => {
    if (failure) outcome.failures.push(`${fullName}: ${failure.message.slice(0, 400)}`);
  };
  env.addReporter({
    specDone(result) {
      if (result.status === 'passed') outcome.passed++;
      report(result);
    },
    suiteDone: report,
    jasmineDone: report,
  });
  await env.execute();
  return outcome;
}
