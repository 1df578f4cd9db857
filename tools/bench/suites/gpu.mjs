// Whole training steps on each graphics card that keplm can use, beside PyTorch on the same card.
// KG_BENCH_DEVICES names the devices instead. KG_BENCH_SMOKE=1 shrinks the work, to check that the suite runs.
import { join } from 'node:path';
import core from 'keplm/core';
import encoders from 'keplm/encoder';
import engine from 'keplm/engine';
import keplm from 'keplm/workflows';
import { prepare, readLog } from '../embedding-jobs.mjs';
import { runPeer } from '../peer.mjs';

const SMOKE = Boolean(process.env.KG_BENCH_SMOKE);
const GRAPH = SMOKE ? 'umls' : 'fb15k-237';
const TEXTS = SMOKE ? { rows: 2, length: 16, steps: 2 } : { rows: 32, length: 128, steps: 50 };
const LINKS = {
  ...(SMOKE ? { dim: 16, batchSize: 50, steps: 50 } : { dim: 512, batchSize: 1000, steps: 500 }),
  ...{ lr: 0.1, optimizer: 'adagrad', loss: 'cross-entropy', dropout: 0, n3: 0, relationWeight: 0 },
};
const LINK_JOBS = [
  { ...LINKS, model: 'complex', negatives: 'all' },
  { ...LINKS, model: 'transe', negatives: LINKS.dim / 2 },
];
/** The first line of a run's log. Those steps compile, so they are left out. */
const UNTIMED_STEPS = 50;

async function findCards() {
  const { devices } = await keplm.checkDevices();
  return devices.filter(({ name, works }) => works && ['cuda', 'webgpu'].includes(name)).map(({ name }) => name);
}

/** A folder that both sides read, holding an encoder with a masked-LM head. */
async function prepareEncoder(store, scratch) {
  const folder = join(scratch, 'encoder');
  if (SMOKE) await keplm.initEncoder({ store, out: folder, layers: 1, hidden: 32 });
  const encoder = await encoders.loadEncoder(SMOKE ? folder : 'bert-base-uncased');
  encoder.ensureMaskedLmHead(new core.Random(0), core.silentReporter);
  await encoders.saveEncoder(encoder, folder);
  return folder;
}

/** On full rows, where packing cannot help. What the tokens say makes no difference to the time. */
async function textsPerSecond(folder, device) {
  const { maskedLmHead, tokenizer, parameters } = await encoders.loadEncoder(folder);
  const { rows, length, steps } = TEXTS;
  const random = new core.Random(0);
  const optimizer = new engine.Optimizer(parameters, { kind: 'adam', weightDecay: 0.01 });
  return engine.withDevice({ device }, async (opened) => {
    const program = opened.compileTraining((batch) => ({ mlm: maskedLmHead.loss(batch) }));
    let started;
    // Two steps warm up. Reading a step's loss waits for the update before it.
    for (let step = 1; step <= 2 + steps; step++) {
      const packer = new encoders.Packer({ rows, length });
      while (packer.add({ ids: Array.from({ length }, () => random.below(tokenizer.size)) }));
      await program.run(encoders.maskTokens(packer, tokenizer, random), random);
      await opened.update(optimizer, step, 1e-5);
      if (step === 2) started = performance.now();
    }
    return (1000 * rows * steps) / (performance.now() - started);
  });
}

async function queriesPerSecond(job) {
  const steps = UNTIMED_STEPS + job.steps;
  const { run } = await keplm.trainEmbeddings({ ...job, steps, validateEvery: 1000, overwrite: true });
  const [first, ...later] = readLog(run).filter(({ losses }) => losses);
  return (later.at(-1).examples - first.examples) / (later.at(-1).trainSeconds - first.trainSeconds);
}

export default async function run({ dataDir, scratch }) {
  const named = process.env.KG_BENCH_DEVICES?.split(',');
  const devices = named ?? (await findCards());
  if (devices.length === 0) {
    console.error('\nThe gpu suite is passed over: no graphics card works here. See kg doctor.');
    return [];
  }
  const { store, folder } = await prepare(dataDir, scratch, GRAPH);
  const encoder = await prepareEncoder(store, scratch);

  // TensorFlow keeps a card's memory until its process ends. So the peer goes first, and it takes no more than it needs.
  process.env.TF_FORCE_GPU_ALLOW_GROWTH ??= 'true';
  const jobs = { encoder: { folder: encoder, ...TEXTS }, embeddings: LINK_JOBS.map((job) => ({ folder, ...job })) };
  const peer = runPeer('gpu_steps.py', [JSON.stringify(jobs)]);
  if (!named && peer.device === 'cpu') throw new Error('PyTorch found no graphics card. Install its build for yours.');

  const rows = [];
  for (const device of devices) {
    const work = `${device}: ${SMOKE ? 'a tiny BERT' : 'BERT-base'}, masked LM, ${TEXTS.rows} rows of ${TEXTS.length} tokens`;
    const ours = await textsPerSecond(encoder, device);
    for (const [setting, figure] of Object.entries(peer.encoder))
      rows.push({ work, unit: 'texts/s', ours, peer: figure, peerName: `transformers ${setting}, ${peer.device}` });
    for (const [at, job] of LINK_JOBS.entries()) {
      rows.push({
        work: `${device}: ${GRAPH}, ${job.model}, ${job.negatives} negatives`,
        unit: 'queries/s',
        ours: await queriesPerSecond({ ...job, store, device, out: join(scratch, 'run') }),
        peer: peer.embeddings[at],
        peerName: `PyTorch loop, ${peer.device}`,
      });
    }
  }
  return rows;
}
