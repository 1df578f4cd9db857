// node tools/finetune-parity.mjs --out FOLDER [--seeds 0,1,2] [--epochs 1] [--scale 1] [DATA SET...]
// Fine-tunes keplm and transformers on the same examples with the same settings, on one thread, and prints the scores
// of their last models. Finished runs are kept in the folder, so the command goes on where it stopped.
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import evaluation from 'keplm/evaluation';
import { ENGLISH, finetunePeer, MULTILINGUAL } from './bench/finetune-jobs.mjs';
import { callInNewProcess } from './bench/measure.mjs';

process.env.ORT_DISABLE_TELEMETRY ??= '1';

/** `--scale` multiplies the sizes of the seeded subsets. */
const DATA_SETS = {
  mrpc: { task: 'classify', files: ['train.tsv', 'dev.tsv'], sizes: [800, 408] },
  'semeval2010-task8': { task: 'relation', files: ['TRAIN_FILE.TXT', 'TEST_FILE_FULL.TXT'], sizes: [1600, 800] },
  'open-entity': { task: 'type', files: ['train.json', 'dev.json'], sizes: [1200, 600] },
  wnut17: { task: 'tag', files: ['wnut17train.conll', 'emerging.dev.conll'], sizes: [1200, 800] },
  book_review: { task: 'classify', files: ['train.tsv', 'dev.tsv'], sizes: [480, 400], encoder: MULTILINGUAL },
};
const SETTINGS = { batchSize: 16, lr: 2e-4, maxLength: 128, validateEvery: 1000, threads: 1 };

const { classMetrics, labelSetMetrics, relationMetrics, spanMetrics, taggedSpans } = evaluation;
const SCORERS = {
  classify: (gold, found) =>
    classMetrics(
      gold.map(({ label }) => label),
      found,
    ),
  relation: (gold, found) =>
    relationMetrics(
      gold.map(({ labels }) => labels[0]),
      found,
    ),
  type: (gold, found) =>
    labelSetMetrics(
      gold.map(({ labels }) => labels),
      found,
    ),
  tag: (gold, found) =>
    spanMetrics(
      gold.map(({ tags }) => taggedSpans(tags)),
      found.map(taggedSpans),
    ),
};

const text = (value) => ({ type: 'string', default: value });
const { values: flags, positionals } = parseArgs({
  options: { out: { type: 'string' }, seeds: text('0'), epochs: text('1'), scale: text('1') },
  allowPositionals: true,
});
const dataDir = process.env.KG_DATA_DIR;
if (!dataDir || !flags.out || positionals.some((name) => !(name in DATA_SETS))) {
  console.error(`Set KG_DATA_DIR and --out, and name any of these: ${Object.keys(DATA_SETS).join(', ')}.`);
  process.exit(2);
}
mkdirSync(flags.out, { recursive: true });

async function remembered(name, work) {
  const file = join(flags.out, `${name}.json`);
  if (!existsSync(file)) {
    console.error(`Running ${name}.`);
    writeFileSync(`${file}.part`, JSON.stringify(await work()));
    renameSync(`${file}.part`, file);
  }
  return JSON.parse(readFileSync(file, 'utf8'));
}

async function compare(name, seed) {
  const { task, files, sizes, encoder = ENGLISH } = DATA_SETS[name];
  const [train, valid] = files.map((file) => join(dataDir, name, `${file}.gz`));
  const [limit, validLimit] = sizes.map((size) => Math.ceil(size * Number(flags.scale)));
  const key = `${name}-${limit}x${flags.epochs}-seed${seed}`;
  const out = join(flags.out, key);
  const options = { ...SETTINGS, task, encoder, train, valid, limit, validLimit, seed, epochs: Number(flags.epochs) };
  const ours = await remembered(
    `${key}-keplm`,
    () => callInNewProcess('finetune', { ...options, out, resume: true }, { withResult: true }).result,
  );
  rmSync(out, { recursive: true, force: true });
  const peer = await remembered(`${key}-transformers`, async () => {
    const { valid, predictions } = await finetunePeer(options, ours.settings, flags.out);
    return SCORERS[task](valid, predictions);
  });
  return { ...ours, scores: [ours.validation, peer].map((metrics) => 100 * metrics[ours.metric]) };
}

const meanOf = (values) => values.reduce((sum, value) => sum + value) / values.length;
const range = (values) => ` (${Math.min(...values).toFixed(1)} to ${Math.max(...values).toFixed(1)})`;
const show = (values) => meanOf(values).toFixed(1) + (values.length > 1 ? range(values) : '');

const rows = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(DATA_SETS)) {
  const runs = [];
  for (const seed of flags.seeds.split(',')) runs.push(await compare(name, Number(seed)));
  const [ours, peer] = [0, 1].map((side) => runs.map(({ scores }) => scores[side]));
  const [{ counts, metric }] = runs;
  const gap = (meanOf(ours) - meanOf(peer)).toFixed(1);
  rows.push([name, counts.train.examples, counts.valid.examples, metric, show(ours), show(peer), gap]);
}
console.log(`Seeds ${flags.seeds}; epochs ${flags.epochs}.\n`);
console.log(
  '| Data | Trained on | Scored on | Metric | keplm | transformers | Difference |\n|---|--:|--:|---|--:|--:|--:|',
);
for (const row of rows) console.log(`| ${row.join(' | ')} |`);
