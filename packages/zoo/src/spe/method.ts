import * as tf from '@tensorflow/tfjs';
import { Random, type Document, type JobControl } from 'keplm/core';
import { parametersOf, type Encoder } from 'keplm/encoder';
import { crossEntropy, type Device, type HostTensor, type Tensors } from 'keplm/engine';
import { startScaled, type Framer, type SpanEncoders } from 'keplm/tasks';
import type { Metrics } from 'keplm/trainer';
import { epochsOver, heldOutSums, type LinkedMethod, type List } from '../shared';
import { viewPasses, type PairFeeds, type ViewPass } from './batches';
import {
  batchNegatives,
  contrastFeeds,
  contrastLogits,
  KeyQueues,
  keysOf,
  queriesOf,
  type ContrastFeeds,
  type Keys,
} from './contrast';
import { PairTower, PermutationHead, TokenHead } from './modules';
import { momentumFor, queueSizeFor, reachFor, type SpeSettings } from './settings';
import { ORDERS } from './views';

export interface SpeBatch extends Omit<ViewPass, 'views'> {
  contrast: ContrastFeeds;
  /** In place of the queues. */
  negatives?: HostTensor<Float32Array>;
}

export interface SpeParts {
  encoder: Encoder;
  framer: Framer;
  /** The span encoders to go on from. */
  pretrained?: SpanEncoders;
  training: List<Document>;
  valid: List<Document>;
  settings: SpeSettings;
  device: Device;
}

const OBJECTIVES = ['token', 'permutation', 'contrast'] as const;
type Objective = (typeof OBJECTIVES)[number];
type Quiz = Record<'logits' | 'labels' | 'weights', tf.Tensor>;

/** The new modules have far more to learn than the layers under them. */
const RATE_SCALE = 5;

/** SPE (Wang et al., 2020): random spans of plain text teach a span encoder and a span-pair encoder, with the layers under them. */
export function speMethod(parts: SpeParts): LinkedMethod<SpeBatch> & Record<'tower' | 'follower', PairTower> {
  const { encoder, framer, pretrained, training, valid, settings, device } = parts;
  const { bert } = encoder;
  const { batchSize, temperature, rawProducts } = settings;
  const random = new Random(settings.seed);
  const tower = new PairTower(bert);
  tower.encoders.start(encoder, random, pretrained);
  for (const block of tower.projection) startScaled(block, random);
  const [tokenHead, permutationHead] = [new TokenHead(bert, random), new PermutationHead(bert, random)];
  for (const parameter of parametersOf(tower.encoders, ...tower.projection, tokenHead, permutationHead))
    parameter.rateScale = RATE_SCALE;
  const momentum = momentumFor(settings, training.length);
  const follower = tower.copy();
  const queues = new KeyQueues(queueSizeFor(settings, training.length), batchSize, bert.config.hidden_size);
  const keyProgram = device.compile<PairFeeds, 'keys'>((feeds) => ({ keys: follower.apply(feeds).pairs }));
  const lossWeights = Object.fromEntries(OBJECTIVES.map((name) => [name, settings[`${name}Weight`]]));

  async function build(
    documents: Document[],
    random: Random,
    negativesOf: (keys: Keys) => Pick<SpeBatch, 'negatives'> & Pick<ContrastFeeds, 'biases'>,
  ): Promise<SpeBatch[]> {
    const passes = await viewPasses(documents, framer, settings, random);
    if (passes.length === 0) return [];
    const width = bert.config.hidden_size;
    const vectors: Keys = [];
    for (const { views, pairs } of passes) {
      const found = (await keyProgram.run(pairs)).keys;
      views.forEach(({ place }, at) => (vectors[place] = found.slice(at * width, (at + 1) * width)));
    }
    const keys = keysOf(vectors, rawProducts);
    const { negatives, biases } = negativesOf(keys);
    return passes.map((pass) => {
      const { pairs, tokens, shuffles } = pass;
      return { pairs, tokens, shuffles, contrast: contrastFeeds(pass, keys, biases), negatives };
    });
  }

  function quizzes({ pairs, tokens, shuffles, contrast, negatives }: Tensors<SpeBatch>): [Objective, Quiz][] {
    const encoded = tower.apply(pairs);
    const queries = queriesOf(encoded.pairs, contrast, rawProducts);
    const logits = contrastLogits(queries, contrast, negatives ?? queues.keys.read(), temperature);
    return [
      ['token', { ...tokens, logits: tokenHead.logits(encoded.states, tokens) }],
      ['permutation', { ...shuffles, logits: permutationHead.logits(encoded.spans, shuffles) }],
      ['contrast', { weights: contrast.weights, labels: tf.zerosLike(contrast.groups), logits }],
    ];
  }

  function counts(batch: Tensors<SpeBatch>): Record<string, tf.Tensor> {
    const { biases, groups, weights } = batch.contrast;
    const choices = tf.add(1, tf.sum(tf.exp(tf.gather(biases, groups)), 1));
    const sums: Record<string, tf.Tensor> = { contrastChance: tf.div(tf.sign(weights), choices) };
    for (const [name, { logits, labels, weights }] of quizzes(batch)) {
      const asked = (sums[name] = tf.sign(weights));
      // A tie is no success, or vectors that had collapsed to one would score best.
      const isTop = tf.cast(tf.equal(logits, tf.max(logits, 1, true)), 'float32');
      const right = tf.div(tf.sum(tf.mul(isTop, tf.oneHot(labels, logits.shape[1]!)), 1), tf.sum(isTop, 1));
      sums[`${name}Loss`] = tf.mul(crossEntropy(logits, labels), asked);
      sums[`${name}Accuracy`] = tf.mul(right, asked);
    }
    return sums;
  }

  /** How often each piece is asked for in the validation at hand. */
  const askedPieces = new Map<number, number>();
  async function buildHeldOut(documents: Document[], random: Random): Promise<SpeBatch[]> {
    const passes = await build(documents, random, (keys) => batchNegatives(keys, batchSize));
    for (const { labels, weights } of passes.map(({ tokens }) => tokens))
      labels.data.forEach((id, at) => askedPieces.set(id, (askedPieces.get(id) ?? 0) + Math.sign(weights.data[at])));
    return passes;
  }
  const heldOut = heldOutSums<Document, SpeBatch, string>({ valid, build: buildHeldOut, counts }, settings, device);

  async function validate(control: JobControl): Promise<Metrics> {
    askedPieces.clear();
    const sums = await heldOut(control);
    const lucky = {
      token: Math.max(0, ...askedPieces.values()),
      permutation: sums.permutation / ORDERS.length,
      contrast: sums.contrastChance,
    };
    const metrics: Metrics = { loss: 0 };
    for (const name of OBJECTIVES.filter((name) => sums[name] > 0)) {
      metrics.loss += (lossWeights[name] * sums[`${name}Loss`]) / sums[name];
      metrics[`${name}Accuracy`] = sums[`${name}Accuracy`] / sums[name];
      metrics[`${name}Chance`] = lucky[name] / sums[name];
      metrics[`${name}Targets`] = sums[name];
    }
    return metrics;
  }

  return {
    parameters: parametersOf(tower, tokenHead, permutationHead, follower, queues),
    ...epochsOver(training, batchSize, async (documents, random) => {
      // This is the last step's update. Before the first, the two towers are equal and it changes nothing.
      await device.sync();
      follower.follow(tower, momentum);
      return build(documents, random, (keys) => ({ biases: queues.push(keys, reachFor(settings, momentum)) }));
    }),
    losses: (batch) =>
      Object.fromEntries(
        quizzes(batch).map(([name, { logits, labels, weights }]) => [
          name,
          tf.sum(tf.mul(crossEntropy(logits, labels), weights)),
        ]),
      ),
    lossWeights,
    validation: { metric: 'loss', lowerIsBetter: true, run: validate },
    tower,
    follower,
  };
}
