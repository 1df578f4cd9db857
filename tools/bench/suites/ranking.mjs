// Filtered ranking of FB15k-237's test triples against all entities. Our time includes opening the run.
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import { isProduct, MODELS, prepare } from '../embedding-jobs.mjs';
import { runPeer } from '../peer.mjs';

const DIM = 256;

export default async function run({ dataDir, scratch }) {
  const { store, folder } = await prepare(dataDir, scratch, 'fb15k-237');
  const ours = [];
  for (const model of MODELS) {
    const { run } = await keplm.trainEmbeddings({ model, store, out: join(scratch, model), dim: DIM, steps: 20 });
    const start = performance.now();
    const { queries } = await keplm.evaluateRun({ run, sample: isProduct(model) ? 10_000 : 3000 });
    ours.push((1000 * queries) / (performance.now() - start));
  }
  // PyKEEN gets the better of two batch sizes, and a sample that takes it a second or two.
  const sampleOf = (model) =>
    isProduct(model) ? { triples: 256, batchSizes: [16, 128] } : { triples: 64, batchSizes: [2, 16] };
  const jobs = MODELS.map((model) => ({ folder, model, dim: DIM, ...sampleOf(model) }));
  const peer = runPeer('pykeen_embeddings.py', [JSON.stringify(jobs)]);
  return MODELS.map((model, at) => ({
    work: model,
    unit: 'queries/s',
    ours: ours[at],
    peerName: 'PyKEEN',
    peer: peer[at],
  }));
}
