// Whole training steps beside transformers, encoding beside sentence-transformers, and the memory that they take.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import core from 'keplm/core';
import encoders from 'keplm/encoder';
import ingest from 'keplm/ingest';
import { importInNewProcess } from '../measure.mjs';
import { runPeer } from '../peer.mjs';

const BATCH_SIZE = 32;
const EQUAL_LENGTH = 64;
const MAX_LENGTH = 128;
const PRODUCT_SIZE = 2048;
/** transformers' `group_by_length` sorts the texts of this many batches together. */
const GROUPED_BATCHES = 50;
const MODELS = [
  { label: 'MiniLM', model: 'sentence-transformers/all-MiniLM-L6-v2', equalSteps: 4, realSteps: 8, encoded: 2048 },
  { label: 'BERT-base', model: 'bert-base-uncased', equalSteps: 2, realSteps: 3, encoded: 512, onlyFull: true },
];
const MINILM = { hidden_size: 384, intermediate_size: 1536, num_hidden_layers: 6, num_attention_heads: 12 };
const ROBERTA_LARGE = {
  model_type: 'roberta',
  vocab_size: 50_265,
  hidden_size: 1024,
  intermediate_size: 4096,
  num_hidden_layers: 24,
  num_attention_heads: 16,
};
const MEMORY_STEPS = 1000;
const SETTLING_STEPS = 200;
const MAX_GROWTH = 1.1;

const inBatches = (texts, count, size = BATCH_SIZE) =>
  Array.from({ length: count }, (_, at) => texts.slice(at * size, (at + 1) * size));

/** Batches to train on, and the tokens that each kind holds without padding. */
async function batchesOf(sentences, { model, equalSteps, realSteps }) {
  const { tokenizer } = await encoders.loadEncoder(model);
  const pool = sentences.slice(0, GROUPED_BATCHES * BATCH_SIZE);
  const lengths = new Map((await tokenizer.encode(pool, MAX_LENGTH)).map(({ ids }, at) => [pool[at], ids.length]));
  const sorted = inBatches(
    pool.toSorted((a, b) => lengths.get(a) - lengths.get(b)),
    GROUPED_BATCHES,
  );
  const padded = inBatches(pool, realSteps);
  const grouped = padded.map((_, at) => sorted[Math.floor(((at + 0.5) * GROUPED_BATCHES) / realSteps)]);
  const paragraphs = inBatches(sentences, equalSteps * BATCH_SIZE, 20).map((parts) => parts.join(' '));
  const tokensOf = (batches) => batches.flat().reduce((sum, text) => sum + lengths.get(text), 0);
  return {
    batches: { equal: inBatches(paragraphs, equalSteps), padded, grouped },
    tokens: { equal: paragraphs.length * EQUAL_LENGTH, padded: tokensOf(padded), grouped: tokensOf(grouped) },
  };
}

async function modelRows(settings, sentences, { ours, theirs }) {
  const { label, model, encoded } = settings;
  const { batches, tokens } = await batchesOf(sentences, settings);
  const texts = sentences.slice(0, encoded);
  const product = ours('matrixProduct', { size: PRODUCT_SIZE });
  const equal = ours('equalRows', { model, batches: batches.equal, length: EQUAL_LENGTH });
  const maskedLm = ours('maskedLm', { model, batches: batches.padded });
  const encoding = ours('encoding', { model, texts, maxLength: MAX_LENGTH });
  const peer = theirs({ model, ...batches, texts, length: EQUAL_LENGTH, maxLength: MAX_LENGTH, size: PRODUCT_SIZE });

  const equalRows = `${label}, classifier on ${BATCH_SIZE} rows of ${EQUAL_LENGTH} tokens`;
  const glosses = `${label}, masked LM on ${BATCH_SIZE} WN18RR glosses`;
  const realRate = tokens.padded / maskedLm.seconds;
  const amounts = { ...tokens, encoding: encoded };
  const speeds = [
    ['equal', equalRows, 'tokens/s', tokens.equal / equal.seconds, 'transformers'],
    ['padded', glosses, 'tokens/s', realRate, 'transformers, padded per batch'],
    ['grouped', glosses, 'tokens/s', realRate, 'transformers, grouped by length'],
    ['encoding', `${label}, encoding WN18RR glosses`, 'texts/s', encoded / encoding.seconds, 'sentence-transformers'],
  ].flatMap(([kind, work, unit, rate, name]) =>
    Object.entries(peer.seconds[kind]).map(([precision, seconds]) => ({
      work,
      unit,
      ours: rate,
      peer: amounts[kind] / seconds,
      peerName: `${name}, ${precision}`,
    })),
  );
  const noBfloat16 = { work: `${label}, bfloat16 autocast: not timed, as this processor only emulates it`, unit: '' };
  return [
    ...speeds,
    ...(peer.nativeBfloat16 ? [] : [noBfloat16]),
    { work: 'A large matrix product', unit: 'GFLOP/s', ours: product.gflops, peer: peer.gflops, peerName: 'PyTorch' },
    {
      work: `${equalRows}, share of the better of those rates`,
      unit: '%',
      ours: (100 * equal.gflops) / Math.max(product.gflops, peer.gflops),
    },
    {
      work: `${equalRows}, peak memory`,
      unit: 'MB',
      ours: equal.megabytes,
      peer: peer.megabytes,
      peerName: 'transformers, float32',
      lowerIsBetter: true,
    },
  ];
}

const vocabularyRows = ({ ours }) =>
  [30_522, 250_002].map((words) => {
    const job = { sizes: { ...MINILM, vocab_size: words }, shape: { rows: 8, length: EQUAL_LENGTH } };
    return {
      work: `MiniLM's shape with ${words.toLocaleString('en-US')} words, classifier step of 512 tokens`,
      unit: 'ms',
      ours: 1000 * ours('stepByVocabulary', job).seconds,
    };
  });

/** Fails if resident memory keeps growing. */
function leakRows(sentences, { ours }) {
  const { resident } = ours('residentMemory', { batches: inBatches(sentences, MEMORY_STEPS, 16) });
  const [early, late] = [SETTLING_STEPS, MEMORY_STEPS].map((end) => Math.max(...resident.slice(0, end)));
  if (late > MAX_GROWTH * early) throw new Error(`Resident memory grew from ${early} MB to ${late} MB`);
  return [
    { work: `Small encoder, peak resident memory by step ${SETTLING_STEPS}`, unit: 'MB', ours: early },
    { work: `Small encoder, peak resident memory by step ${MEMORY_STEPS}`, unit: 'MB', ours: late },
  ];
}

export default async function run({ dataDir, scratch, full }) {
  const sentences = [];
  for await (const { text } of ingest.readLines(join(dataDir, 'wn18rr/entity2text.txt.gz')))
    sentences.push(text.split('\t')[1]);
  new core.Random(0).shuffle(sentences);
  const fileOf = (job) => {
    const file = join(scratch, 'job.json');
    writeFileSync(file, JSON.stringify(job));
    return file;
  };
  const sides = {
    ours: (name, job) => importInNewProcess(new URL('../encoder-jobs.mjs', import.meta.url), name, fileOf(job)),
    theirs: (job) => runPeer('encoder_step.py', [fileOf(job)]),
  };

  const rows = [...leakRows(sentences, sides), ...vocabularyRows(sides)];
  for (const model of MODELS) if (full || !model.onlyFull) rows.push(...(await modelRows(model, sentences, sides)));
  if (full) {
    const { megabytes } = sides.ours('largeStep', { sizes: ROBERTA_LARGE });
    rows.push({ work: "RoBERTa-large's shape, masked-LM step, peak memory", unit: 'MB', ours: megabytes });
  }
  return rows;
}
