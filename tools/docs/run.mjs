// npm run test:docs -- [PAGE...]: runs each page's commands and library examples in order, in an empty folder.
// They run as written, but on a tiny stand-in for the hub's encoders, and commands that train stop after two steps.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { basename, delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { examplesOf } from './examples.mjs';

const execute = promisify(execFile);
const root = fileURLToPath(new URL('../..', import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), 'keplm-docs-'));
const [bin, hub, modules] = ['bin', 'hub', 'node_modules'].map((name) => join(scratch, name));
const { KG_DATA_DIR: dataDir, PATH } = process.env;
const env = {
  ...process.env,
  ...(dataDir && { KG_DATA_DIR: resolve(dataDir) }),
  PATH: bin + delimiter + PATH,
  NODE_PATH: join(root, 'node_modules'),
  KEPLM_DIST: join(root, 'dist'),
  HF_HUB_CACHE: hub,
  HF_HUB_OFFLINE: '1',
  ORT_DISABLE_TELEMETRY: '1',
};

// Of two equal flags, the last counts.
const COMMANDS = {
  kg: `case "$*" in
  'pretrain dkplm-files'* | *'--control untrained'*) ;;
  train* | pretrain*) set -- "$@" --steps 2 --threads 1 ;;
  finetune*) set -- "$@" --steps 2 --threads 1 --valid-limit 16 ;;
  eval*) set -- "$@" --sample 50 --threads 1 ;;
  compare*) set -- "$@" --steps 2 --threads 1 --seeds 2 --valid-limit 16 --test-limit 16 ;;
esac
exec node "$KEPLM_DIST/kg.js" "$@"`,
  'kg-import': 'exec node "$KEPLM_DIST/kg-import.js" "$@"',
};

async function install() {
  [bin, modules].forEach((folder) => mkdirSync(folder));
  for (const [name, script] of Object.entries(COMMANDS))
    writeFileSync(join(bin, name), `#!/bin/bash\n${script}\n`, { mode: 0o755 });
  symlinkSync(root, join(modules, 'keplm'));
  await execute(process.execPath, [join(root, 'tools/docs/stand-in-hub.mjs'), hub], { env });
}

/** One shell script, since a block may use the variables of those before it. */
function scriptOf(page, examples, folder) {
  const parts = examples.map(({ language, code, line }) => {
    const file = `example-${line}.js`;
    if (language === 'js') writeFileSync(join(folder, file), code);
    return `echo '${basename(page)}:${line}' >&2\n${language === 'js' ? `node ${file}` : code}`;
  });
  return ['set -eo pipefail', ...parts].join('\n');
}

async function runPage(page) {
  const examples = examplesOf(page, { withData: Boolean(dataDir) });
  if (examples.length === 0) return;
  const folder = mkdtempSync(join(scratch, 'page-'));
  const started = performance.now();
  try {
    await execute('bash', ['-c', scriptOf(page, examples, folder)], { cwd: folder, env, maxBuffer: 2 ** 28 });
    console.log(
      `ok     ${basename(page)}: ${examples.length} in ${((performance.now() - started) / 1000).toFixed(0)} s`,
    );
  } catch ({ stderr }) {
    const failed = stderr.slice(stderr.lastIndexOf(`${basename(page)}:`)).split('\n');
    console.log(`FAILED ${[failed[0], ...failed.slice(1).slice(-12)].join('\n  ')}`);
    process.exitCode = 1;
  }
  rmSync(folder, { recursive: true });
}

const named = process.argv.slice(2);
const docs = join(root, 'docs');
const all = readdirSync(docs).flatMap((file) => (file.endsWith('.md') ? [join(docs, file)] : []));
const waiting = named.length > 0 ? named : [join(root, 'README.md'), ...all];
try {
  await install();
  const work = async () => {
    while (waiting.length > 0) await runPage(waiting.shift());
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
