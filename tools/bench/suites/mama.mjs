// Precision and recall of MaMa's mapped facts on FewRel, beside the same pipeline under uniform attention. One part of
// the sentences gives the graph and the table of phrases, a second picks the settings, and a third is scored.
import { join } from 'node:path';
import { Random, indexGraph } from '../../../dist/core.js';
import { Linker, readDocuments } from '../../../dist/corpus.js';
import { loadEncoder } from '../../../dist/encoder.js';
import { withDevice } from '../../../dist/engine.js';
import { f1Of } from '../../../dist/evaluation.js';
import * as mama from '../../../dist/zoo.js';
import { ENGLISH } from '../finetune-jobs.mjs';

const SIZES = { usual: { fit: 3000, tune: 800, test: 1200 }, full: { fit: 6000, tune: 1600, test: 2400 } };
const MAX_LENGTH = 256;
/** Attention's scale differs between models, so the thresholds tried are these quantiles of the degrees. */
const QUANTILES = [0, 0.1, 0.25, 0.5, 0.75];
const MIN_PAIRS = [2, 5, 10];

const factOf = ({ entities: [head, tail], relations: [{ relation }] }) => ({ head: head.id, relation, tail: tail.id });
const keyOf = ({ head, relation, tail }) => `${head} ${relation} ${tail}`;

/** No pair of entities is in two sentences, so the graph holds no scored fact. */
async function readParts(path, sizes) {
  const byPair = new Map();
  for await (const document of readDocuments(path))
    byPair.set(String(document.entities.map(({ id }) => id).sort()), document);
  const documents = new Random(0).shuffle([...byPair.values()]);
  return Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, documents.splice(0, size)]));
}

/** Makes a function that scores a part's mapped facts, for any threshold and frequency filter. */
function scorer(graphs, parts, linker, search) {
  const found = {};
  const candidatesOf = (part, threshold) =>
    (found[part] ??= graphs[part].flatMap((graph) => mama.matchSentence(graph, { ...search, threshold: 0 }))).filter(
      ({ score }) => score >= threshold,
    );
  function score(part, { threshold, minPairs }) {
    const counts = new mama.PhraseCounts(minPairs, linker);
    for (const candidate of candidatesOf('fit', threshold)) counts.add(candidate);
    const candidates = candidatesOf(part, threshold);
    const list = { length: candidates.length, get: (at) => candidates[at] };
    const merger = new mama.FactMerger(list, counts.mappings(), (phrase) => counts.isFrequent(phrase));
    candidates.forEach((_, at) => merger.add(at));
    const mapped = Array.from(merger, (_, at) => merger.get(at)).filter(({ kind }) => kind === 'mapped');
    const gold = new Set(parts[part].map(factOf).map(keyOf));
    return f1Of(mapped.filter((fact) => gold.has(keyOf(fact))).length, mapped.length, gold.size);
  }
  return { score, degrees: Float64Array.from(candidatesOf('fit', 0), ({ score }) => score).sort() };
}

function measure(name, graphs, parts, linker, directions) {
  const trials = [];
  for (const transpose of directions) {
    for (const perStep of [false, true]) {
      const { score, degrees } = scorer(graphs, parts, linker, { ...mama.MAMA_DEFAULTS, transpose, perStep });
      for (const quantile of QUANTILES) {
        for (const minPairs of MIN_PAIRS) {
          const threshold = Number((quantile && degrees[Math.floor(quantile * degrees.length)]).toPrecision(2));
          const settings = { transpose, perStep, threshold, minPairs };
          trials.push({ score, settings, f1: score('tune', settings).f1 });
        }
      }
    }
  }
  const best = trials.reduce((best, trial) => (trial.f1 > best.f1 ? trial : best));
  const defaults = { ...mama.MAMA_DEFAULTS, minPairs: mama.usualMinPairs(graphs.fit.length) };
  return Object.entries({
    [`defaults, minPairs ${defaults.minPairs}`]: trials[0].score('test', defaults),
    [`tuned, ${JSON.stringify(best.settings)}`]: best.score('test', best.settings),
  }).flatMap(([setting, scores]) =>
    Object.entries(scores).map(([metric, value]) => ({
      work: `${name}, ${setting}: ${metric}`,
      unit: '%',
      ours: 100 * value,
    })),
  );
}

export default async function run({ dataDir, full }) {
  const parts = await readParts(join(dataDir, 'fewrel/val_wiki.json.gz'), SIZES[full ? 'full' : 'usual']);
  const entities = Object.values(parts).flatMap((documents) => documents.flatMap(({ entities }) => entities));
  const linker = Linker.fromGraph(indexGraph({ train: parts.fit.map(factOf) }), entities);
  const options = { tag: await mama.loadTagger(), maxLength: MAX_LENGTH, linker };
  const encoder = await loadEncoder(full ? 'google-bert/bert-base-cased' : ENGLISH);
  const [real, uniform] = [{}, {}];
  await withDevice({ threads: 1 }, async (device) => {
    const reader = new mama.AttentionReader(device, encoder, MAX_LENGTH);
    for (const [part, documents] of Object.entries(parts)) {
      real[part] = await reader.read(documents.flatMap((own, at) => [...mama.sentencesToSearch(own, at + 1, options)]));
      uniform[part] = real[part].map((graph) => ({
        ...graph,
        attention: graph.attention.map(() => 1 / graph.units.length),
      }));
    }
  });
  return [
    { work: `of ${parts.test.length} scored sentences, those searched`, unit: '', ours: real.test.length },
    ...measure('attention', real, parts, linker, [false, true]),
    ...measure('uniform', uniform, parts, linker, [false]),
  ];
}
