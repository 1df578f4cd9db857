// Builds dist/: one CommonJS file per package, command and worker, the pages' scripts and styles, and the WebAssembly kernels.
import { appendFileSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import asc from 'assemblyscript/asc';
import { build } from 'esbuild';

const filesIn = (folder) => (existsSync(folder) ? readdirSync(folder, { recursive: true }) : []);
const stem = (file) => file.replace(/^.*[\\/]|\.ts$/g, '');

const entryPoints = { kg: 'packages/cli/src/bin/kg.ts', 'kg-import': 'packages/cli/src/bin/kg-import.ts' };
for (const name of readdirSync('packages')) {
  entryPoints[name] = `packages/${name}/src/index.ts`;
  for (const file of filesIn(`packages/${name}/src`).filter((file) => file.endsWith('.worker.ts'))) {
    entryPoints[stem(file)] = `packages/${name}/src/${file}`;
  }
}

/** Each `import * as tf` of a CommonJS package would copy all its exports at start-up. This way a bundle does so once. */
const oneTensorFlowImport = {
  name: 'one-tensorflow-import',
  setup({ onResolve, onLoad }) {
    const namespace = 'shared';
    onResolve({ filter: /^@tensorflow\/tfjs$/ }, ({ path, namespace: importer }) =>
      importer === namespace ? { path, external: true } : { path, namespace },
    );
    onLoad({ filter: /./, namespace }, ({ path }) => ({ contents: `export * from '${path}';` }));
  },
};

// Packages reach each other as `keplm/NAME`, through the root package's exports, so each is loaded once.
await build({
  entryPoints,
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20',
  packages: 'external',
  external: ['keplm/*'],
  plugins: [oneTensorFlowImport],
  supported: { 'dynamic-import': false },
  logLevel: 'warning',
});

/** The notices of the libraries in a bundle, which their licences ask to be kept with every copy. */
function licenceNotices(inputs) {
  const folders = new Set(
    Object.keys(inputs).flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  const users = new Map();
  for (const folder of [...folders].sort()) {
    const text = readFileSync(`${folder}/${readdirSync(folder).find((file) => /^licen[cs]e/i.test(file))}`, 'utf8');
    users.set(text, [...(users.get(text) ?? []), folder.split('node_modules/').at(-1)]);
  }
  // A browser turns CRLF into LF before it checks an inline script's hash.
  return Array.from(
    users,
    ([text, names]) => `/*! ${names.join(', ')}\n\n${text.replaceAll('\r', '').trim()}\n*/\n`,
  ).join('');
}

const pages = 'packages/report/src/browser';
const { metafile } = await build({
  entryPoints: [`${pages}/*.browser.ts`, `${pages}/*.browser.css`],
  outdir: 'dist',
  bundle: true,
  minify: true,
  target: 'es2022',
  metafile: true,
  logLevel: 'warning',
});
for (const [file, { inputs }] of Object.entries(metafile.outputs)) appendFileSync(file, licenceNotices(inputs));

for (const name of readdirSync('packages')) {
  const config = `packages/${name}/assembly/asconfig.json`;
  if (!existsSync(config)) continue;
  for (const file of filesIn(`packages/${name}/assembly`).filter((file) => file.endsWith('.kernel.ts'))) {
    const target = stem(file).replace('.kernel', '');
    const source = `packages/${name}/assembly/${file}`;
    const { error, stderr } = await asc.main([
      source,
      '--config',
      config,
      '--target',
      target,
      '-o',
      `dist/${target}.wasm`,
    ]);
    if (error) throw new Error(stderr.toString());
  }
}
