import * as tf from '@tensorflow/tfjs';
import { KgError, silentReporter, type JobControl, type Random } from 'keplm/core';
import {
  encodePooled,
  Linear,
  packTightly,
  parametersOf,
  pooledBatch,
  randomize,
  type BatchShape,
  type Encoder,
  type Module,
  type PooledBatch,
  type Tokens,
} from 'keplm/encoder';
import { dropout, type Device, type Parameter, type Tensors } from 'keplm/engine';
import { tripleScorer, type RelationScorer, type TripleScorer } from 'keplm/evaluation';
import type { Sequences } from './sequences';

/** Enough for full-speed matrix products, and few enough for a layer's values to stay in the processor's cache. */
const BATCH_TOKENS = 1024;
const SEQUENCES_AT_ONCE = 8192;
const FEWEST_SLOTS = 16;

/** The largest batch of about this many tokens. Short sequences share a row. */
export function batchLimit(tokens: number, maxLength: number): BatchShape {
  const length = Math.max(96, maxLength);
  return { rows: Math.ceil(tokens / length), length };
}

/** Rounded up, so that shapes repeat. */
export const slotsFor = (texts: number): number => FEWEST_SLOTS * Math.ceil(texts / FEWEST_SLOTS);

/** BERT's ordinary sequence classifier: the first token's state, the pooler, and an output layer. */
export class SequenceClassifier implements Module {
  readonly output: Linear;
  private readonly pooler: Linear;

  /** An encoder that has no pooler is given one. */
  constructor(
    readonly encoder: Encoder,
    readonly classes: number,
    random: Random,
  ) {
    const hidden = encoder.bert.config.hidden_size;
    if (!encoder.pooler) randomize((encoder.pooler = new Linear('pooler.dense', hidden, hidden)), random);
    this.pooler = encoder.pooler;
    randomize((this.output = new Linear('classifier', hidden, classes)), random);
  }

  get parameters(): Parameter[] {
    return parametersOf(this.encoder.bert, this.pooler, this.output);
  }

  /** [slots, classes] */
  logits(texts: Tensors<PooledBatch>): tf.Tensor {
    const { bert } = this.encoder;
    const pooled = tf.tanh(this.pooler.apply(encodePooled(bert, texts)));
    return this.output.apply(dropout(pooled, bert.dropout.hidden));
  }
}

/** Runs a classifier over any number of triples or pairs. It follows later changes to the weights. */
export class ClassifierScores {
  private readonly program;

  constructor(
    device: Device,
    private readonly classifier: SequenceClassifier,
    private readonly sequences: Sequences,
  ) {
    this.program = device.compile<PooledBatch, 'logits'>((texts) => ({ logits: classifier.logits(texts) }));
  }

  /** A triple's score is the log-odds that it is true. The second logit alone could order triples otherwise. */
  triples(relationCount: number): TripleScorer {
    return tripleScorer(relationCount, async (triples, control) => {
      const count = triples.length / 3;
      const logits = await this.logits(
        count,
        (from, to) => this.sequences.ofTriples(triples.subarray(3 * from, 3 * to)),
        control,
      );
      return Float32Array.from({ length: count }, (_, row) => logits[2 * row + 1] - logits[2 * row]);
    });
  }

  readonly relations: RelationScorer = (pairs, control) =>
    this.logits(pairs.length, (from, to) => this.sequences.ofPairs(pairs.slice(from, to)), control);

  /** [count, classes] */
  private async logits(
    count: number,
    sequencesOf: (from: number, to: number) => Promise<Tokens[]>,
    { reporter = silentReporter, signal }: JobControl = {},
  ): Promise<Float32Array> {
    const { classes } = this.classifier;
    const limit = batchLimit(BATCH_TOKENS, this.sequences.maxLength);
    const all = new Float32Array(count * classes);
    const progress = reporter.task('Scoring', count);
    try {
      for (let first = 0, done = 0; first < count; first += SEQUENCES_AT_ONCE) {
        for (const { packer, indexes } of packTightly(await sequencesOf(first, first + SEQUENCES_AT_ONCE), limit)) {
          if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Scoring was interrupted', 'Run it again to go on');
          const { logits } = await this.program.run(pooledBatch(packer, 'cls', slotsFor(indexes.length)));
          indexes.forEach((index, slot) =>
            all.set(logits.subarray(slot * classes, (slot + 1) * classes), (first + index) * classes),
          );
          progress.update((done += indexes.length));
        }
      }
    } finally {
      progress.finish();
    }
    return all;
  }
}
