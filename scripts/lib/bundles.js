import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { licenceBanner } from './notices.js';
import { root } from './paths.js';

const core = '@tensorflow/tfjs-core';
const common = {
  absWorkingDir: root,
  bundle: true,
  external: [core],
  // The newest syntax that webpack 4 parses.
  target: 'es2019',
};
const extensions = { esm: '.js', cjs: '.cjs' };

/** Points the imports of `embedded:NAME` at the modules in dist/embedded. */
function embeddedBinaries(resolve) {
  return {
    name: 'embedded-binaries',
    setup(bundler) {
      bundler.onResolve({ filter: /^embedded:/ }, ({ path }) => resolve(path.split(':')[1]));
    },
  };
}

/** Options that leave the binaries as lazy imports, or lazy requires, of their own files. */
export function lazyBinaries(format) {
  const resolve = (name) => ({ path: `./embedded/${name}${extensions[format]}`, external: true });
  return {
    plugins: [embeddedBinaries(resolve)],
    supported: { 'dynamic-import': format === 'esm' },
  };
}

/** Leaves the backend out of the ONNX entry point, which imports it only if the app has not. */
const mainEntry = (format) => ({
  name: 'main-entry',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/index\.js$/ }, ({ kind }) =>
      kind === 'dynamic-import'
        ? { path: `./index${extensions[format]}`, external: true }
        : undefined,
    );
  },
});

/** Lets Node find the names that an ES module may import from CommonJS. */
const commonJs = { format: 'cjs', platform: 'node' };

function bundleEntry(name, format, options) {
  return build({
    ...common,
    ...(format === 'cjs' ? commonJs : { format }),
    ...lazyBinaries(format),
    entryPoints: [`js/${name}.ts`],
    outfile: `dist/${name}${extensions[format]}`,
    banner: { js: licenceBanner },
    ...options,
  });
}

/** The whole backend as a function of the tfjs namespace, which it then need not import. */
async function functionOfTf(options) {
  const entry = { entryPoints: ['js/index.ts'], format: 'cjs', write: false };
  const { outputFiles } = await build({ ...common, ...entry, ...options });
  const body = outputFiles[0].text.replaceAll(`require("${core}")`, 'givenTensorFlow');
  return `function registerOn(givenTensorFlow) {
const module = {};
${body}return module.exports;
}`;
}

/** The entry points that Node and bundlers import. */
export async function buildModules() {
  await bundleEntry('index', 'esm');
  await bundleEntry('index', 'cjs');
  // Its `import.meta` is beyond webpack 4 anyway, and the newer syntax is 1 KB smaller.
  await bundleEntry('external', 'esm', { target: 'es2020' });
  await bundleEntry('external', 'cjs', {
    define: { 'import.meta.url': 'moduleUrl' },
    banner: {
      js: `${licenceBanner}\n"use strict";\nconst moduleUrl = require('url').pathToFileURL(__filename);`,
    },
  });
  for (const format of ['esm', 'cjs']) {
    const { supported } = lazyBinaries(format);
    await bundleEntry('onnx', format, {
      plugins: [mainEntry(format)],
      supported,
      target: 'es2020',
    });
  }
  const [esm, cjs] = await Promise.all(['esm', 'cjs'].map(lazyBinaries).map(functionOfTf));
  writeFileSync(join(root, 'dist/register.js'), `${licenceBanner}\nexport ${esm}\n`);
  writeFileSync(
    join(root, 'dist/register.cjs'),
    `${licenceBanner}\nexports.registerOn = ${cjs};\n`,
  );
  // Paths of tfjs-backend-wasm, for the bundlers that do not read `exports`.
  for (const name of ['base', 'backend_wasm']) {
    writeFileSync(join(root, `dist/${name}.js`), "export * from './index.js';\n");
  }
}

/** The scripts of tfjs-backend-wasm are UMD, so apps bundle them as well as load them by a tag. */
const asUmd = (registerOn) => `(function (registerOn) {
if (typeof exports === 'object' && typeof module !== 'undefined') {
  module.exports = registerOn(require('${core}'));
} else tf.wasm = registerOn(tf);
})(${registerOn});`;

/** One file with both binaries, as a script tag has no way to name a second. */
export async function buildScript() {
  const inline = (name) => ({ path: join(root, `dist/embedded/${name}.js`) });
  const registerOn = await functionOfTf({ plugins: [embeddedBinaries(inline)], minify: true });
  const scripts = {
    'tf-backend-xnnpack.min.js': `tf.wasm = (${registerOn})(tf);`,
    'tf-backend-wasm.js': asUmd(registerOn),
    'tf-backend-wasm.min.js': asUmd(registerOn),
  };
  for (const [file, code] of Object.entries(scripts)) {
    writeFileSync(join(root, 'dist', file), `${licenceBanner}\n${code}\n`);
  }
}
