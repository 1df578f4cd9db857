// KG-BERT's scoring of the candidates of test queries, from texts to scores, beside transformers with the same weights.
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import core from 'keplm/core';
import descriptions from 'keplm/description-encoders';
import encoders from 'keplm/encoder';
import engine from 'keplm/engine';
import evaluation from 'keplm/evaluation';
import { runPeer } from '../peer.mjs';

const { ClassifierScores, kgBertTexts, SequenceClassifier, Sequences } = descriptions;

const ENCODER = 'sentence-transformers/all-MiniLM-L6-v2';
/** The paper's lengths. */
const WORKS = [
  { label: 'UMLS', folder: 'umls', maxLength: 15, queries: 16 },
  { label: 'WN18RR', folder: 'wn18rr', maxLength: 50, queries: 6 },
];
/** One of the peer's batches, which so holds a single query as it would in ranking. */
const CANDIDATES = 64;
const TOLERANCE = 1e-4;

/** Random candidates for the tails of some test triples. */
function candidateTriples(graph, queries) {
  const random = new core.Random(0);
  const asked = evaluation.sampleTriples(graph.triples.test, queries, 0);
  return Array.from({ length: queries }, (_, row) =>
    Array.from(random.permutation(graph.entities.ids.length).subarray(0, CANDIDATES), (tail) => [
      asked[3 * row],
      asked[3 * row + 1],
      tail,
    ]),
  ).flat();
}

/** Of the triples that the paper's code scores to rank the whole test set, the share that is scored here. */
function shareScored(graph) {
  const queries = evaluation.directedQueries(graph.triples.test, graph.relations.ids.length);
  const rivals = evaluation.knownAnswers(graph, queries).map(({ length }) => graph.entities.ids.length - length);
  const distinct = new Map(rivals.map((count, at) => [`${queries.anchors[at]} ${queries.relations[at]}`, count]));
  const withAnswers = (counts) => counts.reduce((sum, count) => sum + count, rivals.length);
  return withAnswers([...distinct.values()]) / withAnswers(rivals);
}

async function measure(device, classifier, graph, { maxLength, queries }) {
  const texts = kgBertTexts(graph, { text: 'description' });
  const triples = candidateTriples(graph, queries);
  const sequences = new Sequences(classifier.encoder, texts, maxLength);
  const scorer = new ClassifierScores(device, classifier, sequences).triples(graph.relations.ids.length);
  // Training triples compile the model, and leave the timed texts to be tokenised.
  await scorer.scoreTriples(graph.triples.train.subarray(0, 3 * 2 * CANDIDATES));
  const started = performance.now();
  const scores = await scorer.scoreTriples(Int32Array.from(triples.flat()));
  const rate = (1000 * triples.length) / (performance.now() - started);
  const spelt = triples.map(([head, relation, tail]) => [
    texts.entities.get(head),
    texts.relations.get(relation),
    texts.entities.get(tail),
  ]);
  return { rate, scores, share: shareScored(graph), job: { maxLength, triples: spelt } };
}

export default async function run({ dataDir, scratch, full }) {
  const classifier = new SequenceClassifier(await encoders.loadEncoder(ENCODER), 2, new core.Random(0));
  const ours = [];
  for (const work of WORKS) {
    const store = join(scratch, work.folder);
    await keplm.importGraph({ paths: [join(dataDir, work.folder)], store });
    const graph = await keplm.loadGraph({ store, descriptions: true });
    const sized = { ...work, queries: work.queries * (full ? 8 : 1) };
    ours.push(await engine.withDevice({}, (device) => measure(device, classifier, graph, sized)));
  }
  const [weight, bias] = classifier.output.parameters.map(({ data }) => [...data]);
  const job = join(scratch, 'job.json');
  writeFileSync(
    job,
    JSON.stringify({
      encoder: ENCODER,
      threads: availableParallelism(),
      weight,
      bias,
      works: ours.map((each) => each.job),
    }),
  );

  return runPeer('kg_bert.py', [job]).flatMap(({ batch, fixed }, at) => {
    const [{ label, maxLength }, { rate, scores, share }] = [WORKS[at], ours[at]];
    const gap = Math.max(...batch.scores.map((score, row) => Math.abs(score - scores[row])));
    if (!(gap < TOLERANCE)) throw new Error(`Scores on ${label} differ from those of transformers by ${gap}`);
    const scoring = { work: `${label}, up to ${maxLength} tokens`, unit: 'triples/s', ours: rate };
    return [
      { ...scoring, peer: batch.rate, peerName: 'transformers float32, padded per batch' },
      { ...scoring, peer: fixed.rate, peerName: "transformers float32, the paper's fixed length" },
      { work: `${label} test set, triples scored of those that the paper's code scores`, unit: '%', ours: 100 * share },
    ];
  });
}
