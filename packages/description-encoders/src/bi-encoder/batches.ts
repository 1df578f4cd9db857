import * as tf from '@tensorflow/tfjs';
import type { IndexedGraph, Random } from 'keplm/core';
import type { MaskedBatch, TextList } from 'keplm/encoder';
import { hostTensor, stopGradient, type Device, type HostTensor, type Program, type Tensors } from 'keplm/engine';
import { reflexiveRelations } from '../self-links';
import { PackingEncoder } from './encode-texts';
import { knowledgeLoss, queryFeeds, type QueryFeeds } from './knowledge-loss';
import { drawMaskedText } from './masked-text';
import type { BiEncoder } from './model';
import { passesPerStep, shapeOf } from './settings';
import type { Step, StepSampler } from './step-sampler';
import type { TextPass } from './text-passes';

/**
 * One pass of a step. The usual one has `texts` and `queries`. Where a step's texts do not fit one pass, its gradients
 * are cached at the vectors (Gao et al., 2021): one pass has `queries` and their `vectors`, which were encoded
 * beforehand, and each of the others has `texts` and the loss's `gradients` by their vectors.
 */
export interface BiEncoderBatch {
  texts?: TextPass;
  queries?: QueryFeeds;
  vectors?: HostTensor<Float32Array>;
  gradients?: HostTensor<Float32Array>;
  masked?: MaskedBatch;
}

type LossFeeds = Required<Pick<BiEncoderBatch, 'queries' | 'vectors'>>;

/** A pass's share of the knowledge loss. */
export function knowledgeTerm(
  model: BiEncoder,
  { texts, queries, vectors, gradients }: Tensors<BiEncoderBatch>,
): tf.Tensor {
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
    device: Device,
    private readonly corpus?: TextList,
  ) {
    this.reflexive = reflexiveRelations(graph);
    this.encoder = new PackingEncoder(model, device);
    this.lossGradient = device.compile<LossFeeds, 'gradients'>(({ vectors, queries }) => ({
      gradients: tf.grad((cached) => knowledgeLoss(model, cached, queries))(vectors),
    }));
  }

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
    const batches: BiEncoderBatch[] = [];
    for (const step of steps) {
      const width = step.packing.passes.length === 1 ? slots : Math.max(passes, step.packing.passes.length) * slots;
      batches.push(
        ...(await this.passesOf(step, queryFeeds(this.model, step, [most, width], 1 / examples, this.reflexive))),
      );
    }
    if (settings.mlmShare > 0)
      await this.addMaskedText(
        batches.filter(({ texts }) => texts),
        random,
      );
    return { passes: batches, examples };
  }

  private async passesOf({ packing }: Step, queries: QueryFeeds): Promise<BiEncoderBatch[]> {
    const { model } = this;
    if (packing.passes.length === 1) return [{ texts: model.feedsOf(packing, packing.passes[0]), queries }];
    const { dim, settings } = model;
    const width = queries.offsets.shape[1];
    const vectors = hostTensor(await this.encoder.encode(packing, width), [width, dim]);
    const { gradients } = await this.lossGradient.run({ vectors, queries });
    const backward = packing.passes.map((pass): BiEncoderBatch => {
      const own = new Float32Array(settings.passVectors * dim);
      const first = packing.firstSlotOf(pass);
      own.set(gradients.subarray(first * dim, (first + pass.vectors) * dim));
      return { texts: model.feedsOf(packing, pass), gradients: hostTensor(own, [settings.passVectors, dim]) };
    });
    // A pass must have something to train, and the `rel` variant has nothing but its encoder.
    return model.relations
      ? [{ vectors, queries }, ...backward]
      : backward.with(0, { ...backward[0], vectors, queries });
  }

  private async addMaskedText(batches: BiEncoderBatch[], random: Random): Promise<void> {
    const { corpus, sampler } = this;
    const { passTokens, maxLength: length, mlmShare } = this.model.settings;
    const drawText = (source: Random): string =>
      corpus ? corpus.get(source.below(corpus.length)) : sampler.texts.get(sampler.index.randomEntity(source));
    const shape = { rows: Math.ceil((mlmShare * passTokens) / length), length };
    for (const batch of batches) {
      batch.masked = await drawMaskedText(drawText, this.model.encoder.tokenizer, shape, random);
      const { data } = batch.masked.weights;
      data.forEach((weight, pick) => (data[pick] = weight / batches.length));
    }
  }
}
