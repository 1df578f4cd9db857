// Builds dist/: one CommonJS file per package, command and worker, and the WebAssembly kernels.
import { existsSync, readdirSync } from 'node:fs';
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

// Packages reach each other as `keplm/NAME`, through the root package's exports, so each is loaded once.
await build({
  entryPoints,
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20',
  packages: 'external',
  external: ['keplm/*'],
  supported: { 'dynamic-import': false },
  logLevel: 'warning',
});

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
