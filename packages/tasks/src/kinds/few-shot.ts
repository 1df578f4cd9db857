// N-way K-shot relations by prototypes (Snell et al., 2017): a query takes the relation whose mean example is nearest.
import * as tf from '@tensorflow/tfjs';
import { InputError, KgError, Random } from 'keplm/core';
import { crossEntropy, hostTensor, type HostTensor } from 'keplm/engine';
import { readRelations, type MarkedText } from '../files/marked';
import { joinedStates } from '../heads/linear-head';
import { weightedSum, type Loss } from '../heads/losses';
import { argMax, likeliest } from '../labels';
import { groupBy } from '../split';
import type { Scored, TaskKind } from '../task';
import { markedItems } from './mentions';

/** Each sentence is encoded once, so episodes cost next to nothing in evaluation. */
const EVALUATION_EPISODES = 2000;

const byRelation = (examples: readonly MarkedText[]): number[][] =>
  groupBy(examples.keys(), (at) => examples[at].labels![0]);

/** Indexes of examples: for each of `ways` relations, `shots` to show and then one to ask about. */
function drawEpisodes(
  examples: readonly MarkedText[],
  { ways, shots }: Record<'ways' | 'shots', number>,
  count: number,
  random: Random,
): number[][][] {
  const relations = byRelation(examples).filter(({ length }) => length > shots);
  if (relations.length < ways) {
    const problem = `${relations.length} relations have over ${shots} examples, and an episode needs ${ways}`;
    throw new InputError({ file: examples[0].at.file }, problem, 'Lower --ways or --shots, or give more data');
  }
  const draw = <Of>(values: Of[], wanted: number): Of[] => {
    const places = new Set<number>();
    while (places.size < wanted) places.add(random.below(values.length));
    return [...places].map((at) => values[at]);
  };
  return Array.from({ length: count }, () => draw(relations, ways).map((members) => draw(members, shots + 1)));
}

function prototypeOf(vectors: Float32Array[]): Float32Array {
  return vectors[0].map((_, at) => vectors.reduce((sum, vector) => sum + vector[at], 0) / vectors.length);
}

/** Half the squared distance, negated, and scaled as attention scales its products. */
function closeness(query: Float32Array, prototype: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < query.length; at++) sum += (query[at] - prototype[at]) ** 2;
  return -sum / (2 * Math.sqrt(query.length));
}

function prototypeLoss(
  ways: number,
  shots: number,
): Loss<unknown, Record<'queries' | 'shares' | 'wanted' | 'weights', HostTensor>> {
  return {
    targets(items, slots) {
      const size = slots.items * ways;
      const [queries, weights, shares] = [
        new Int32Array(size),
        new Float32Array(size),
        new Float32Array(size * slots.rows),
      ];
      items.forEach(({ firstRow }, item) => {
        for (let way = 0, at = item * ways; way < ways; way++, at++) {
          const first = firstRow + way * (shots + 1);
          shares.fill(1 / shots, at * slots.rows + first, at * slots.rows + first + shots);
          [queries[at], weights[at]] = [first + shots, 1 / ways];
        }
      });
      return {
        queries: hostTensor(queries),
        shares: hostTensor(shares, [size, slots.rows]),
        wanted: hostTensor(queries.map((_, at) => at % ways)),
        weights: hostTensor(weights),
      };
    },
    losses(vectors, { queries, shares, wanted, weights }) {
      const width = vectors.shape[1]!;
      const asked = tf.reshape(tf.gather(vectors, queries), [-1, ways, 1, width]);
      const prototypes = tf.reshape(tf.matMul(shares, vectors), [-1, 1, ways, width]);
      const logits = tf.mul(tf.sum(tf.square(tf.sub(asked, prototypes)), 3), -1 / (2 * Math.sqrt(width)));
      return { loss: weightedSum(crossEntropy(tf.reshape(logits, [-1, ways]), wanted), weights) };
    },
  };
}

const vectorOf = ({ items }: Scored): Float32Array => items[0].outputs;

export const fewShot: TaskKind<MarkedText, number[]> = {
  defaults: { ways: 5, shots: 1, episodes: 1000, batchSize: 2, epochs: 1, validateEvery: 0.25 },
  takes: ['ways', 'shots', 'episodes'],
  // Held-out relations must be new, so a relation is what no split parts.
  read: async (source) => (await readRelations(source)).map((each) => ({ ...each, group: each.labels?.[0] ?? '' })),
  survey: () => ({}),
  create({ framer, settings: { ways = 0, shots = 0, episodes = 0, splitSeed } }) {
    if (ways < 2 || shots < 1 || episodes < 1)
      throw new KgError('KG_USAGE', 'An episode needs two relations with an example each', 'Give --ways 2 or more');
    return {
      head: { parameters: [], ...joinedStates({ arity: 2 }), ...prototypeLoss(ways, shots) },
      metric: 'accuracy',
      items: (examples) => markedItems(framer, examples),
      episodes: (examples, random) =>
        drawEpisodes(examples, { ways, shots }, episodes, random).map((each) => each.flat()),
      async decide(scored, { support = [], score }) {
        const [shown, relations] = [(await score(support)).map(vectorOf), byRelation(support)];
        const labels = relations.map(([first]) => support[first].labels![0]);
        const prototypes = relations.map((members) => prototypeOf(members.map((at) => shown[at])));
        return scored.map((each) => ({
          ...likeliest(
            labels,
            prototypes.map((prototype) => closeness(vectorOf(each), prototype)),
          ),
          labels,
        }));
      },
      measure(scored) {
        const [examples, vectors] = [scored.map(({ example }) => example), scored.map(vectorOf)];
        let correct = 0;
        for (const episode of drawEpisodes(examples, { ways, shots }, EVALUATION_EPISODES, new Random(splitSeed))) {
          const prototypes = episode.map((members) => prototypeOf(members.slice(0, -1).map((at) => vectors[at])));
          episode.forEach((members, way) => {
            correct += +(argMax(prototypes.map((prototype) => closeness(vectors[members[shots]], prototype))) === way);
          });
        }
        return { accuracy: correct / (EVALUATION_EPISODES * ways), episodes: EVALUATION_EPISODES };
      },
    };
  },
};
