// npm run bench -- [SUITE...] [--full]: times keplm beside its peers and prints a Markdown table for each suite.
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';

process.env.ORT_DISABLE_TELEMETRY ??= '1';

const { values, positionals } = parseArgs({ options: { full: { type: 'boolean' } }, allowPositionals: true });
const suites = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace('.mjs', ''));
const dataDir = process.env.KG_DATA_DIR;
if (!dataDir || positionals.some((name) => !suites.includes(name))) {
  console.error(`Set KG_DATA_DIR (see docs/benchmarks.md) and name any of these suites: ${suites.join(', ')}.`);
  process.exit(2);
}

const figure = (value) =>
  value === undefined ? '' : Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 6 });

console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.versions.node}`);
for (const name of positionals.length > 0 ? positionals : suites) {
  const scratch = mkdtempSync(join(tmpdir(), 'keplm-bench-'));
  try {
    const { default: run } = await import(`./suites/${name}.mjs`);
    const rows = await run({ dataDir, scratch, full: Boolean(values.full) });
    if (rows.length === 0) continue;
    console.log(`\n## ${name}\n\n| Work | Unit | keplm | Peer | Its figure | Speed-up |\n|---|---|--:|---|--:|--:|`);
    for (const { work, unit, ours, peer, peerName = '', lowerIsBetter } of rows) {
      const ratio = peer === undefined ? '' : `${figure(lowerIsBetter ? peer / ours : ours / peer)}×`;
      console.log(`| ${[work, unit, figure(ours), peerName, figure(peer), ratio].join(' | ')} |`);
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
