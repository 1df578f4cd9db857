import * as tf from '@tensorflow/tfjs';
import { range } from 'keplm/core';
import { EXCLUDED, RANKING_LOSSES } from 'keplm/embeddings';
import { crossEntropy, hostTensor, pickCells, replaceCells, type HostTensor, type Tensors } from 'keplm/engine';
import type { BiEncoder, QueryRelations } from './model';
import type { Step } from './step-sampler';

/** Queries about the vectors of a step. All but `offsets` are [queries]. */
export interface QueryFeeds extends Record<'anchors' | 'answers', HostTensor<Int32Array>> {
  relations: QueryRelations;
  /** [queries, vectors], added to the scores: `EXCLUDED` for all but the answer and the negatives. */
  offsets: HostTensor<Float32Array>;
  /** Of each query in the mean loss: 0 for those that only fill the shape. */
  weights: HostTensor<Float32Array>;
  /** For the logistic loss: each answer's place among all the scores, and that of its triple's other query. */
  cells?: Record<'own' | 'twin', HostTensor<Int32Array>>;
}

/** A score so high that the logistic loss has nothing to say of it. */
const CERTAIN = 1e4;

/** `reflexive` says, for each directed relation, whether an anchor may answer its own query. */
export function queryFeeds(
  { settings, relations, relationCount }: BiEncoder,
  { queries, candidates }: Step,
  shape: [queries: number, vectors: number],
  weight: number,
  reflexive: boolean[],
): QueryFeeds {
  const [height, width] = shape;
  const logistic = settings.loss === 'logistic';
  const offsets = new Float32Array(height * width).fill(logistic ? CERTAIN : 0);
  queries.forEach(({ relation, self, answer, corrupted, known }, query) => {
    const row = offsets.subarray(query * width, (query + 1) * width).fill(EXCLUDED);
    for (const negative of logistic ? corrupted : candidates) row[negative] = 0;
    if (!logistic) for (const other of known) row[other] = EXCLUDED;
    if (!logistic && !settings.selfNegatives && !reflexive[relation]) row[self] = EXCLUDED;
    row[answer] = logistic ? 0 : -settings.margin / settings.temperature;
  });
  const filled = Array.from(range(height), (query) => queries[Math.min(query, queries.length - 1)]);
  const column = (value: (query: Step['queries'][number], at: number) => number): HostTensor<Int32Array> =>
    hostTensor(Int32Array.from(filled, value));
  const cellOf = (query: number): number => query * width + filled[query].answer;
  const twinOf = (query: number): number => ((query | 1) < queries.length ? query ^ 1 : query);
  return {
    anchors: column(({ anchor }) => anchor),
    answers: column(({ answer }) => answer),
    relations: {
      ids: column(({ relation, relationText }) => relationText ?? relation),
      inverse: relations
        ? undefined
        : hostTensor(Float32Array.from(filled, ({ relation }) => +(relation >= relationCount))),
    },
    offsets: hostTensor(offsets, shape),
    weights: hostTensor(new Float32Array(height).fill(weight, 0, queries.length)),
    cells: logistic ? { own: column((_, at) => cellOf(at)), twin: column((_, at) => cellOf(twinOf(at))) } : undefined,
  };
}

/** The mean loss of the queries, given the step's `vectors` [vectors, dim]. */
export function knowledgeLoss(model: BiEncoder, vectors: tf.Tensor, queries: Tensors<QueryFeeds>): tf.Tensor {
  const { temperature, margin } = model.settings;
  const { anchors, answers, relations, offsets, weights, cells } = queries;
  const scores = model.scores(tf.gather(vectors, anchors), relations, vectors, vectors); // [queries, vectors]
  if (!cells) return tf.sum(tf.mul(crossEntropy(tf.add(tf.div(scores, temperature), offsets), answers), weights));

  // A triple has one positive score: the mean of its two queries', which differ where the anchor is conditioned.
  const kept = tf.add(scores, offsets);
  const positives = tf.mul(tf.add(pickCells(kept, cells.own), pickCells(kept, cells.twin)), 0.5);
  const targets = { rows: anchors, cells: cells.own, counts: tf.cast(tf.greater(weights, 0), 'float32') };
  const halved = RANKING_LOSSES['self-adversarial'](replaceCells(kept, cells.own, positives), targets, {
    margin,
    temperature: 0,
  });
  // That is half the paper's loss, and a mean over all the rows.
  return tf.mul(halved, tf.mul(tf.max(weights), 2 * weights.size));
}
