// KEPLER and the contrastive recipe beside PyTorch written as their papers describe, from MiniLM on WN18RR.
// --full adds the time to the peer's MRR on UMLS, and the start of training on the generated Wikidata5M-size graph.
// KG_BENCH_STORE names a store that already holds that graph with its descriptions.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EntityTexts } from 'keplm/description-encoders';
import keplm from 'keplm/workflows';
import { generateGraph } from '../../generate-graph.mjs';
import { callInNewProcess } from '../measure.mjs';
import { runPeer } from '../peer.mjs';

const ENCODER = 'sentence-transformers/all-MiniLM-L6-v2';
const MAX_LENGTH = 48;
const STEPS = 12;
const PEER_SECONDS = { rate: 15, quality: 60 };
const KEPLER = { method: 'kepler', variant: 'ke' };

/** A store, and the same texts and triples as a file for the peer. */
async function prepare(dataDir, scratch, name) {
  const [store, file] = [join(scratch, name), join(scratch, `${name}.json`)];
  await keplm.importGraph({ paths: [join(dataDir, name)], store });
  const { entities, relations, triples } = await keplm.loadGraph({ store, descriptions: true });
  const textsOf = (vocabulary) =>
    Array.from({ length: vocabulary.ids.length }, (_, at) => new EntityTexts(vocabulary).get(at));
  const rowsOf = (ids) => Array.from({ length: ids.length / 3 }, (_, row) => [...ids.subarray(3 * row, 3 * row + 3)]);
  const splits = Object.entries(triples).map(([split, ids]) => [split, rowsOf(ids)]);
  writeFileSync(
    file,
    JSON.stringify({ entities: textsOf(entities), relations: textsOf(relations), ...Object.fromEntries(splits) }),
  );
  return { store, file };
}

/** Stops a run after some steps, before any validation. The first step, which compiles, is left out as the peer's is. */
async function timeSteps(options, steps) {
  const stop = new AbortController();
  const marks = [];
  // With the length in epochs, the share done counts queries.
  const task = (label) => ({
    update: (share) =>
      label === 'Training' && marks.push({ share, at: performance.now() / 1000 }) > steps && stop.abort(),
    finish() {},
  });
  const job = { ...options, epochs: 1, validateEvery: 1, signal: stop.signal, reporter: { message() {}, task } };
  await keplm.pretrain(job).catch((error) => {
    if (error.code !== 'KG_INTERRUPTED') throw error;
  });
  const { triples } = await keplm.graphStats({ store: options.store });
  return (2 * triples.train * (marks.at(-1).share - marks[0].share)) / (marks.at(-1).at - marks[0].at);
}

async function rates(dataDir, scratch, common) {
  const { store, file } = await prepare(dataDir, scratch, 'wn18rr');
  const rows = [];
  for (const [work, options, recipe, peerName] of [
    ['KEPLER', KEPLER, 'kepler', 'PyTorch, six passes a triple'],
    ['the contrastive recipe', { method: 'contrastive' }, 'simkgc', 'PyTorch, SimKGC'],
  ]) {
    const ours = (await timeSteps({ ...common, ...options, store }, STEPS)) / 2;
    const { queries, seconds } = runPeer('description_steps.py', [
      recipe,
      ENCODER,
      file,
      MAX_LENGTH,
      PEER_SECONDS.rate,
    ]);
    rows.push({ work, unit: 'triples/s', ours, peerName, peer: queries / 2 / seconds });
  }
  return rows;
}

async function timeToQuality(dataDir, scratch, common) {
  const { store, file } = await prepare(dataDir, scratch, 'umls');
  const peer = runPeer('description_steps.py', ['kepler', ENCODER, file, MAX_LENGTH, PEER_SECONDS.quality, 'rank']);
  for (let steps = 2; ; steps *= 2) {
    const { validation, trainSeconds } = await keplm.pretrain({ ...common, ...KEPLER, store, steps });
    if (validation.mrr < peer.mrr && trainSeconds < peer.seconds) continue;
    const work = `KEPLER on UMLS to the peer's validation MRR of ${peer.mrr.toFixed(3)} (ours: ${validation.mrr.toFixed(3)})`;
    return {
      work,
      unit: 's',
      ours: trainSeconds,
      peerName: 'PyTorch, six passes a triple',
      peer: peer.seconds,
      lowerIsBetter: true,
    };
  }
}

async function atScale(scratch, common) {
  const store = process.env.KG_BENCH_STORE ?? join(scratch, 'generated');
  if (!process.env.KG_BENCH_STORE) {
    const { paths } = generateGraph({ out: join(scratch, 'files'), scale: 1 });
    await keplm.importGraph({ paths: [paths.train, paths.valid, paths.test], text: [paths.text], store });
  }
  const { seconds, megabytes, result } = callInNewProcess(
    'pretrain',
    { ...common, method: 'kepler', store, steps: STEPS },
    { withResult: true },
  );
  return [
    { work: `Wikidata5M's size: ${STEPS} steps`, unit: 's', ours: result.trainSeconds },
    { work: 'the whole run, with loading and validation', unit: 's', ours: seconds },
    { work: 'its peak memory', unit: 'MB', ours: megabytes },
  ];
}

export default async function run({ dataDir, scratch, full }) {
  const common = { encoder: ENCODER, maxLength: MAX_LENGTH, out: join(scratch, 'run'), overwrite: true };
  const rows = await rates(dataDir, scratch, common);
  return full ? [...rows, await timeToQuality(dataDir, scratch, common), ...(await atScale(scratch, common))] : rows;
}
