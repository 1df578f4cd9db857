import * as tf from '@tensorflow/tfjs';
import { KgError, ownRange, ranks, type IndexedGraph, type Random } from 'keplm/core';
import type { MaskedBatch, TextList } from 'keplm/encoder';
import {
  hostTensor,
  stopGradient,
  sumAcrossRanks,
  type Device,
  type HostTensor,
  type Program,
  type Tensors,
} from 'keplm/engine';
import { reflexiveRelations } from '../self-links';
import { PackingEncoder } from './encode-texts';
import { knowledgeLoss, queryFeeds, type QueryFeeds } from './knowledge-loss';
import { drawMaskedText, ownMaskedText } from './masked-text';
import type { BiEncoder } from './model';
import { passesPerStep, shapeOf } from './settings';
import type { Step, StepSampler } from './step-sampler';
import type { Packing, TextPass } from './text-passes';

/**
 * One pass of a step. The usual one has `texts` and `queries`. Where a step's texts do not fit one pass, its gradients
 * are cached at the vectors (Gao et al., 2021): one pass has `queries` and their `vectors`, which were encoded
 * beforehand, and each of the others has `texts` and the loss's `gradients` by their vectors.
 */
export interface BiEncoderBatch {
  texts?: TextPass;
  queries?: QueryFeeds;
  /** [vectors], where ranks share a step: the slot of `texts` that yields each, or one past the last if none does. */
  sources?: HostTensor<Int32Array>;
  vectors?: HostTensor<Float32Array>;
  gradients?: HostTensor<Float32Array>;
  masked?: MaskedBatch;
}

type LossFeeds = Required<Pick<BiEncoderBatch, 'queries' | 'vectors'>>;

/** A pass's share of the knowledge loss. */
export function knowledgeTerm(
  model: BiEncoder,
  { texts, queries, sources, vectors, gradients }: Tensors<BiEncoderBatch>,
): tf.Tensor {
  if (sources) {
    const own = tf.concat([model.encode(texts!), tf.zeros([1, model.dim])]);
    return knowledgeLoss(model, sumAcrossRanks(tf.gather(own, sources)), queries!);
  }
  if (!gradients) return knowledgeLoss(model, vectors ?? model.encode(texts!), queries!);
  // It has the loss's gradient, and adds nothing to its value.
  const product = tf.sum(tf.mul(model.encode(texts!), gradients));
  return tf.add(tf.sub(product, stopGradient(product)), vectors ? knowledgeLoss(model, vectors, queries!) : 0);
}

export class BiEncoderBatches {
  private readonly reflexive: boolean[];
  private readonly encoder: PackingEncoder;
  private readonly lossGradient: Program<LossFeeds, 'gradients'>;

  /** Without a `corpus`, masked LM reads the texts of training entities. */
  constructor(
    private readonly model: BiEncoder,
    graph: IndexedGraph,
    private readonly sampler: StepSampler,
    private readonly device: Device,
    private readonly corpus?: TextList,
  ) {
    this.reflexive = reflexiveRelations(graph);
    this.encoder = new PackingEncoder(model, device);
    this.lossGradient = device.compile<LossFeeds, 'gradients'>(({ vectors, queries }) => ({
      gradients: tf.grad((cached) => knowledgeLoss(model, cached, queries))(vectors),
    }));
  }

  /** Every rank draws the whole step, and gets its own passes of it. */
  async draw(random: Random): Promise<{ passes: BiEncoderBatch[]; examples: number }> {
    const { settings } = this.model;
    const { batchSize, passTokens, passVectors: slots, loss } = settings;
    const shape = shapeOf(passTokens, settings);
    // Queries with negatives of their own need not meet in one loss, so each pass of theirs stands alone.
    const [parts, passes] = loss === 'logistic' ? [passesPerStep(settings), 1] : [1, passesPerStep(settings)];
    const most = Math.min(batchSize, 2 * Math.ceil(batchSize / parts / 2));
    const steps: Step[] = [];
    let examples = 0;
    while (steps.length < parts && examples < batchSize) {
      steps.push(
        await this.sampler.draw({ queries: Math.min(most, batchSize - examples), passes, shape, slots }, random),
      );
      examples += steps.at(-1)!.queries.length;
    }
    const widthOf = ({ packing }: Step): number =>
      packing.passes.length === 1 ? slots : Math.max(passes, packing.passes.length) * slots;
    const batches: BiEncoderBatch[] = [];
    if (ranks().count > 1 && steps.length === 1) {
      batches.push(...(await this.ownPassesOf(steps[0], [most, widthOf(steps[0])])));
    } else {
      for (const step of steps.slice(...ownRange(steps.length))) {
        const queries = queryFeeds(this.model, step, [most, widthOf(step)], 1 / examples, this.reflexive);
        batches.push(...(await this.passesOf(step, queries)));
      }
    }
    const masked = ownMaskedText(await this.drawMaskedTexts(steps, random));
    for (const batch of batches) if (batch.texts) batch.masked = masked.shift();
    return { passes: [...batches, ...masked.map((rest) => ({ masked: rest }))], examples };
  }

  private async passesOf({ packing }: Step, queries: QueryFeeds): Promise<BiEncoderBatch[]> {
    const { model } = this;
    if (packing.passes.length === 1) return [{ texts: model.feedsOf(packing, packing.passes[0]), queries }];
    const width = queries.offsets.shape[1];
    const vectors = hostTensor(await this.encoder.encode(packing, width), [width, model.dim]);
    const { gradients } = await this.lossGradient.run({ vectors, queries });
    return this.cachedPasses(packing, { vectors, queries }, gradients);
  }

  /**
   * This rank encodes a share of the texts, and scores a share of the triples against the vectors of all. Whichever
   * way it goes about that, the ranks add up first their vectors and then the gradients by them.
   */
  private async ownPassesOf(step: Step, [most, width]: [number, number]): Promise<BiEncoderBatch[]> {
    const { model } = this;
    const { dim, settings } = model;
    const [from, to] = ownRange(Math.ceil(step.queries.length / 2));
    const own = { ...step, queries: from < to ? step.queries.slice(2 * from, 2 * to) : step.queries.slice(0, 1) };
    const height = 2 * Math.ceil(most / 2 / ranks().count);
    const queries = queryFeeds(model, own, [height, width], from < to ? 1 / step.queries.length : 0, this.reflexive);
    const { part, places } = step.packing.ownPart();

    if (part.passes.length === 1 && this.device.callsHost) {
      const sources = hostTensor(new Int32Array(width).fill(settings.passVectors));
      places.forEach((place, slot) => (sources.data[place] = slot));
      return [{ texts: model.feedsOf(part, part.passes[0]), queries, sources }];
    }
    if (settings.dropout > 0)
      throw new KgError('KG_UNSUPPORTED', 'Ranks on this device encode each text twice', 'Give --dropout 0');
    const row = (values: Float32Array, at: number): Float32Array => values.subarray(at * dim, (at + 1) * dim);
    const encoded = await this.encoder.encode(part);
    const vectors = hostTensor(new Float32Array(width * dim), [width, dim]);
    places.forEach((place, slot) => row(vectors.data, place).set(row(encoded, slot)));
    ranks().sum([vectors.data]);
    const { gradients } = await this.lossGradient.run({ vectors, queries });
    ranks().sum([gradients]);
    const ownGradients = new Float32Array(encoded.length);
    places.forEach((place, slot) => row(ownGradients, slot).set(row(gradients, place)));
    return this.cachedPasses(part, { vectors, queries }, ownGradients);
  }

  /** `gradients` are by the packing's vectors. */
  private cachedPasses(packing: Packing, loss: LossFeeds, gradients: Float32Array): BiEncoderBatch[] {
    const { model } = this;
    const { dim, settings } = model;
    const backward = packing.passes.map((pass): BiEncoderBatch => {
      const own = new Float32Array(settings.passVectors * dim);
      const first = packing.firstSlotOf(pass);
      own.set(gradients.subarray(first * dim, (first + pass.vectors) * dim));
      return { texts: model.feedsOf(packing, pass), gradients: hostTensor(own, [settings.passVectors, dim]) };
    });
    // A pass must have something to train, and the `rel` variant has nothing but its encoder.
    return model.relations ? [loss, ...backward] : backward.with(0, { ...backward[0], ...loss });
  }

  /** One batch for each pass of the steps. */
  private async drawMaskedTexts(steps: Step[], random: Random): Promise<MaskedBatch[]> {
    const { corpus, sampler } = this;
    const { passTokens, maxLength: length, mlmShare } = this.model.settings;
    const drawText = (source: Random): string =>
      corpus ? corpus.get(source.below(corpus.length)) : sampler.texts.get(sampler.index.randomEntity(source));
    const shape = { rows: Math.ceil((mlmShare * passTokens) / length), length };
    const count = mlmShare > 0 ? steps.reduce((sum, { packing }) => sum + packing.passes.length, 0) : 0;
    const batches: MaskedBatch[] = [];
    while (batches.length < count) {
      batches.push(await drawMaskedText(drawText, this.model.encoder.tokenizer, shape, random));
      const { data } = batches.at(-1)!.weights;
      data.forEach((weight, pick) => (data[pick] = weight / count));
    }
    return batches;
  }
}
