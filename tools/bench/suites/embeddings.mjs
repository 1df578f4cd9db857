// Training throughput and time to an MRR, at equal dimension, batch, negatives, loss and optimiser.
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import { isProduct, MODELS, prepare, readLog } from '../embedding-jobs.mjs';
import { runPeer } from '../peer.mjs';

const COMMON = {
  batchSize: 1000,
  lr: 0.1,
  optimizer: 'adagrad',
  loss: 'cross-entropy',
  schedule: 'constant',
  dropout: 0,
  initScale: 1e-3,
};
const PEER_SECONDS = 2;
const TARGET_MRR = 0.45;

export default async function run({ dataDir, scratch, full }) {
  const codex = await prepare(dataDir, scratch, 'codex/codex-s');
  const freebase = await prepare(dataDir, scratch, 'fb15k-237');
  const oneVsAll = { ...COMMON, model: 'complex', dim: 512, negatives: 'all', n3: 0.01, relationWeight: 0.125 };
  const shared = (model, negatives) => ({
    ...COMMON,
    model,
    dim: 256,
    negatives,
    n3: isProduct(model) ? 0.01 : 0,
    relationWeight: 0,
  });
  const jobs = [
    { work: 'CoDEx-S, complex, 1-vs-all', ...codex, settings: oneVsAll, steps: 100 },
    { work: 'FB15k-237, complex, 1,000 negatives', ...freebase, settings: shared('complex', 1000), steps: 200 },
    ...MODELS.map((model) => ({
      work: `FB15k-237, ${model}, 256 negatives`,
      ...freebase,
      settings: shared(model, 256),
      steps: model === 'rotate' ? 100 : 250,
    })),
  ];
  const train = (store, settings) =>
    keplm.trainEmbeddings({ ...settings, store, out: join(scratch, 'run'), overwrite: true });
  const forPeer = (some, extra) => [
    JSON.stringify(some.map((job) => ({ folder: job.folder, ...job.settings, ...extra(job) }))),
  ];

  const ours = [];
  for (const { store, settings, steps } of jobs) {
    // Like the peers' figures, this leaves out the first steps, which compile.
    const log = readLog((await train(store, { ...settings, steps: 50 + steps, validateEvery: 1000 })).run).filter(
      ({ losses }) => losses,
    );
    ours.push((log.at(-1).examples - log[0].examples) / (log.at(-1).trainSeconds - log[0].trainSeconds));
  }
  const peers = {
    'PyTorch loop': runPeer(
      'plain_embeddings.py',
      forPeer(jobs, () => ({ seconds: PEER_SECONDS })),
    ),
    'PyTorch loop, bfloat16': runPeer(
      'plain_embeddings.py',
      forPeer(jobs.slice(0, 2), () => ({ seconds: PEER_SECONDS, bfloat16: true })),
    ),
  };
  if (full) {
    // PyKEEN draws negatives for each triple, so one batch is enough to time.
    const sampled = (job) => (job.settings.negatives === 'all' ? {} : { triples: COMMON.batchSize / 2 });
    const [first, ...rest] = runPeer('pykeen_embeddings.py', forPeer(jobs.toSpliced(1, 1), sampled));
    peers.PyKEEN = [first, null, ...rest];
    peers['PyTorch-BigGraph'] = [
      null,
      ...runPeer(
        'biggraph_embeddings.py',
        forPeer(jobs.slice(1), () => ({})),
      ),
    ];
  }
  const rows = jobs.flatMap(({ work }, at) =>
    Object.entries(peers).flatMap(([peerName, rates]) =>
      rates[at] ? [{ work, unit: 'queries/s', ours: ours[at], peerName, peer: rates[at] }] : [],
    ),
  );
  if (!full) return rows;

  const epochs = 8;
  const reached = readLog((await train(codex.store, { ...oneVsAll, epochs, validateEvery: 1 })).run).find(
    ({ validation }) => validation?.mrr >= TARGET_MRR,
  );
  const [peer] = runPeer(
    'plain_embeddings.py',
    forPeer(jobs.slice(0, 1), () => ({ mrr: TARGET_MRR, epochs })),
  );
  const work = `CoDEx-S, complex, training to validation MRR ${TARGET_MRR}`;
  return [
    ...rows,
    {
      work,
      unit: 's',
      ours: reached?.trainSeconds,
      peerName: 'PyTorch loop',
      peer: peer ?? undefined,
      lowerIsBetter: true,
    },
  ];
}
