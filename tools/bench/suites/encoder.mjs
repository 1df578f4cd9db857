// Whole training steps of a text classifier (mean pooling, dropout, AdamW) beside transformers, and memory over many steps.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import core from 'keplm/core';
import encoders from 'keplm/encoder';
import engine from 'keplm/engine';
import ingest from 'keplm/ingest';
import { runPeer } from '../peer.mjs';

const { Encoder, encodePooled, Linear, loadEncoder, packAll, parametersOf, pooledBatch, randomize } = encoders;

const BATCH_SIZE = 32;
const LENGTH = 64;
const MODELS = [
  { label: 'MiniLM', model: 'sentence-transformers/all-MiniLM-L6-v2', equalSteps: 5, realSteps: 10 },
  { label: 'BERT-base', model: 'bert-base-uncased', equalSteps: 2, realSteps: 4, onlyFull: true },
];
const MEMORY_STEPS = 1000;
const SETTLING_STEPS = 200;
const MAX_GROWTH = 1.1;

/** Returns a function that takes one step on a packed batch. */
function classifier(device, bert) {
  const random = new core.Random(0);
  const head = new Linear('classifier', bert.config.hidden_size, 2);
  randomize(head, random);
  const optimizer = new engine.Optimizer(parametersOf(bert, head), { kind: 'adam', weightDecay: 0.01 });
  const program = device.compileTraining(({ texts, labels, weights }) => ({
    loss: tf.sum(tf.mul(engine.crossEntropy(head.apply(encodePooled(bert, texts)), labels), weights)),
  }));
  let steps = 0;
  return async (packer) => {
    const slots = 2 * BATCH_SIZE;
    const count = packer.spans.length;
    const labels = engine.hostTensor(core.range(slots).map((slot) => slot % 2));
    const weights = engine.hostTensor(new Float32Array(slots).fill(1 / count, 0, count));
    await program.run({ texts: pooledBatch(packer, 'mean', slots), labels, weights }, random);
    optimizer.update(++steps, 1e-5);
  };
}

/** Texts a second, in as many steps as the peer takes, or one more. */
function rate(bert, texts) {
  const tokens = texts.reduce((sum, { ids }) => sum + ids.length, 0);
  const shape = { rows: Math.ceil((tokens * BATCH_SIZE) / texts.length / LENGTH), length: LENGTH };
  return engine.withDevice({}, async (device) => {
    const step = classifier(device, bert);
    // The first run compiles, and the second settles where its values lie in memory.
    const [{ packer: first }] = packAll(texts, shape, 2 * BATCH_SIZE);
    for (let run = 0; run < 2; run++) await step(first);
    const started = performance.now();
    for (const { packer } of packAll(texts, shape, 2 * BATCH_SIZE)) await step(packer);
    return (1000 * texts.length) / (performance.now() - started);
  });
}

async function speedRows({ label, model, equalSteps, realSteps }, sentences, scratch) {
  const { bert, tokenizer } = await loadEncoder(model);
  const real = await tokenizer.encode(sentences.slice(0, realSteps * BATCH_SIZE), LENGTH);
  const paragraphs = Array.from({ length: equalSteps * BATCH_SIZE }, (_, at) =>
    sentences.slice(20 * at, 20 * at + 20).join(' '),
  );
  const equal = await tokenizer.encode(paragraphs, LENGTH);
  const ours = { equal: await rate(bert, equal), real: await rate(bert, real) };

  const job = join(scratch, 'job.json');
  const idsOf = (texts) => texts.map(({ ids }) => ids);
  writeFileSync(job, JSON.stringify({ model, batchSize: BATCH_SIZE, equal: idsOf(equal), real: idsOf(real) }));
  const peer = runPeer('encoder_step.py', [job]);
  const bfloat16 = `bfloat16 autocast${peer.nativeBfloat16 ? '' : ' (emulated on this processor, 2 texts)'}`;
  const works = {
    equal: `${label}, ${BATCH_SIZE} rows of ${LENGTH} tokens`,
    real: `${label}, ${BATCH_SIZE} WN18RR glosses`,
  };
  return [
    ['equal', 'float32', peer.equal],
    ['equal', bfloat16, peer.equalBfloat16],
    ['real', 'float32, padded per batch', peer.real],
    ['real', 'float32, grouped by length', peer.grouped],
    ['real', bfloat16, peer.realBfloat16],
  ].map(([kind, setting, figure]) => ({
    work: works[kind],
    unit: 'texts/s',
    ours: ours[kind],
    peer: figure,
    peerName: `transformers ${setting}`,
  }));
}

/** Tokenizes and trains a small encoder, and fails if resident memory keeps growing. */
async function memoryRows(sentences) {
  const tokenizer = await encoders.trainTokenizer(sentences.slice(0, 2000), 2000);
  const sizes = { hidden_size: 32, num_attention_heads: 2, num_hidden_layers: 2, intermediate_size: 64 };
  const { bert } = Encoder.create(tokenizer, sizes, new core.Random(0));
  const resident = [];
  await engine.withDevice({}, async (device) => {
    const step = classifier(device, bert);
    for (let at = 0; at < MEMORY_STEPS; at++) {
      const [{ packer }] = packAll(await tokenizer.encode(sentences.slice(16 * at, 16 * at + 16), LENGTH), {
        rows: 4,
        length: LENGTH,
      });
      await step(packer);
      resident.push(process.memoryUsage.rss() / 1e6);
    }
  });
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
  // Memory comes first, so that what a larger model leaves behind cannot hide a leak.
  const memory = await memoryRows(sentences);
  const rows = [];
  for (const model of MODELS) if (full || !model.onlyFull) rows.push(...(await speedRows(model, sentences, scratch)));
  return [...rows, ...memory];
}
