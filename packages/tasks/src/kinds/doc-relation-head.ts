// Scores every ordered pair of a document's entities for every relation.
import * as tf from '@tensorflow/tfjs';
import { LayerNorm, Linear, parametersOf } from 'keplm/encoder';
import { dropout, hostTensor, Parameter, type HostTensor } from 'keplm/engine';
import { cellLoss } from '../heads/losses';
import type { Head, Placed, Slots, TaskParts } from '../task';

/** A document as the head sees it. Its rows are its pairs, as `rowOf` numbers them. */
export interface EntityPairs {
  entities: number;
  /** For each of the item's states: the entity that it is part of, and its share in that entity's vector. */
  parts: { entity: number; share: number }[];
  /** Each pair's `distanceBucket`. */
  buckets: Uint8Array;
  /** The facts that the head can express, each as row × relations + relation. */
  cells: number[];
}

interface PairFeeds {
  /** [reads, reads]: a row for each entity, of which there are no more than states. */
  shares: HostTensor<Float32Array>;
  /** [rows * 2]: twice the head's index, and one more than twice the tail's. */
  ends: HostTensor<Int32Array>;
  buckets: HostTensor<Int32Array>;
}

const WIDTH = 128;
/** Only values of the same group are multiplied, which takes an eighth of a full bilinear layer's arithmetic. */
const GROUP = 16;
/** Of a pair: its two entities, and their products. */
const FEATURES = (2 + GROUP) * WIDTH;
/** Arrays of that width that a training pass holds at once, as measured. */
const KEPT_COPIES = 6;
const FARTHEST = 9;
/** About one cell in a thousand is a fact. Starting there spares the first steps from learning only that. */
const LOG_ODDS_AGAINST = 7;

export const rowOf = (head: number, tail: number, entities: number): number =>
  head * (entities - 1) + tail - +(tail > head);

export function pairOf(row: number, entities: number): [head: number, tail: number] {
  const [head, other] = [Math.floor(row / (entities - 1)), row % (entities - 1)];
  return [head, other + +(other >= head)];
}

/** From 0 to 18. Each doubling of the distance, in either direction, is one step further from the middle. */
export const distanceBucket = (distance: number): number =>
  FARTHEST + Math.sign(distance) * Math.min(FARTHEST, 32 - Math.clz32(Math.abs(distance)));

function pairFeeds(items: readonly Placed<EntityPairs>[], { reads, rows }: Slots): PairFeeds {
  const shares = new Float32Array(reads * reads);
  const [ends, buckets] = [new Int32Array(2 * rows), new Int32Array(rows)];
  for (const { data, firstRead, firstRow } of items) {
    data.parts.forEach(
      ({ entity, share }, state) => (shares[(firstRead + entity) * reads + firstRead + state] = share),
    );
    buckets.set(data.buckets, firstRow);
    data.buckets.forEach((_, row) => {
      const [head, tail] = pairOf(row, data.entities);
      ends.set([2 * (firstRead + head), 2 * (firstRead + tail) + 1], 2 * (firstRow + row));
    });
  }
  return { shares: hostTensor(shares, [reads, reads]), ends: hostTensor(ends), buckets: hostTensor(buckets) };
}

/** A grouped bilinear layer (Zhou et al., 2021) over two entities and their distance, with a sigmoid for each relation. */
export function pairHead({ backbone, settings, random }: TaskParts, relations: number): Head<EntityPairs, PairFeeds> {
  const { bert } = backbone.encoder;
  const options = { rateScale: settings.headRate };
  const norm = new LayerNorm('head', backbone.width, bert.config.layer_norm_eps);
  const roles = new Linear('head.roles', backbone.width, 2 * WIDTH, options);
  const distances = new Parameter('head.distances', [2 * FARTHEST + 1, 2 * WIDTH], options).fillNormal(random, 0.5);
  // The last output is "no relation", against which each of the others is measured.
  const classifier = new Linear('head.classifier', FEATURES, relations + 1, options);
  // A product of two small numbers would pass on almost no gradient, so these start near unit size.
  roles.parameters[0].fillNormal(random, backbone.width ** -0.5);
  classifier.parameters[0].fillNormal(random, 0.002);
  classifier.parameters[1].data[relations] = LOG_ODDS_AGAINST;
  const { targets, losses } = cellLoss('binary', relations, ({ buckets, cells }: EntityPairs) => {
    const wanted = new Array<number>(buckets.length * relations).fill(0);
    for (const cell of cells) wanted[cell] = 1;
    return wanted;
  });
  return {
    parameters: [...parametersOf(norm, roles, classifier), distances],
    rowBytes: 4 * KEPT_COPIES * (FEATURES + relations),
    feeds: pairFeeds,
    outputs(states, { shares, ends, buckets }) {
      const entities = dropout(norm.apply(tf.matMul(shares, states)), bert.dropout.hidden); // [reads, width]
      const inRoles = tf.reshape(roles.apply(entities), [-1, WIDTH]); // [reads * 2, WIDTH]: as a head, then as a tail
      const joined = tf.reshape(tf.gather(inRoles, ends), [-1, 2 * WIDTH]);
      const pairs = tf.tanh(tf.add(joined, tf.gather(distances.read(), buckets))); // [rows, 2 * WIDTH]
      const [heads, tails] = tf.split(pairs, 2, 1);
      const products = tf.mul(tf.reshape(heads, [-1, GROUP, 1]), tf.reshape(tails, [-1, 1, GROUP]));
      const features = tf.concat([pairs, tf.reshape(products, [-1, GROUP * WIDTH])], 1);
      const [logits, none] = tf.split(classifier.apply(features), [relations, 1], 1);
      return tf.sub(logits, none); // [rows, relations]
    },
    targets,
    // The mean over a pair's relations would be so small that Adam's epsilon would damp the encoder's updates.
    losses: (outputs, wanted) => ({ loss: tf.mul(losses(outputs, wanted as never).loss, relations) }),
  };
}
