import * as tf from '@tensorflow/tfjs';
import { KgError, Random, silentReporter, type JobControl } from 'keplm/core';
import { maskPassages, parametersOf, saveEncoder, type Encoder, type MaskedBatch, type TextList } from 'keplm/encoder';
import type { Device } from 'keplm/engine';
import type { Method, Run } from 'keplm/trainer';
import { passShapeOf, type LinkedSettings } from 'keplm/zoo';
import { shuffled, slice } from './order';

/** A passage that is longer than `maxLength` is read in several pieces. */
export interface MlmSettings extends LinkedSettings {
  /** Hide all the tokens of a word together. */
  wholeWord: boolean;
}

const VALIDATED_AT_ONCE = 512;

/** Masked language modelling (Devlin et al., 2019), with fresh masks each time a passage is seen. */
export function mlmMethod(
  { encoder, training, valid }: { encoder: Encoder; training: TextList; valid: TextList },
  run: Run<MlmSettings>,
  device: Device,
  { reporter = silentReporter }: JobControl = {},
): Method<MaskedBatch> {
  const { seed, batchSize, wholeWord, dropout, weightDecay, clipNorm } = run.settings;
  const { bert, tokenizer } = encoder;
  if (dropout !== undefined) bert.dropout = { hidden: dropout, attention: dropout };
  bert.densePositions = true;
  const head = encoder.ensureMaskedLmHead(new Random(seed), reporter);
  const mask = (passages: string[], random: Random): ReturnType<typeof maskPassages> =>
    maskPassages(passages, tokenizer, passShapeOf(run.settings), random, wholeWord);
  const scoring = device.compile<MaskedBatch, 'loss'>((batch) => ({ loss: tf.reshape(head.loss(batch), [1]) }));

  /** The same tokens are hidden each time, so that validations compare. */
  async function validLoss(signal?: AbortSignal): Promise<number> {
    const progress = reporter.task('Validating', valid.length);
    let [sum, count] = [0, 0];
    try {
      for (let first = 0; first < valid.length; first += VALIDATED_AT_ONCE) {
        const passages = slice(valid, first, VALIDATED_AT_ONCE);
        const { passes, picks } = await mask(passages, new Random(seed, first));
        for (const [at, pass] of passes.entries()) {
          if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Validation was interrupted', 'Resume the run');
          sum += picks * (await scoring.run(pass)).loss[0];
          progress.update(first + (passages.length * (at + 1)) / passes.length);
        }
        count += picks;
      }
    } finally {
      progress.finish();
    }
    if (count === 0)
      throw new KgError(
        'KG_BAD_INPUT',
        "The held-out text has no token of the encoder's vocabulary",
        'Use an encoder for its language',
      );
    return sum / count;
  }

  return {
    parameters: parametersOf(bert, head),
    optimizer: { kind: 'adam', weightDecay, clipNorm },
    examplesPerEpoch: training.length,
    *epoch(random) {
      const order = shuffled(training, random);
      for (let first = 0; first < order.length; first += batchSize)
        yield {
          examples: Math.min(batchSize, order.length - first),
          build: async (random) => (await mask(slice(order, first, batchSize), random)).passes,
        };
    },
    losses: (batch) => ({ mlm: head.loss(batch) }),
    validation: {
      metric: 'loss',
      lowerIsBetter: true,
      async run({ signal }) {
        const loss = await validLoss(signal);
        return { loss, perplexity: Math.exp(loss) };
      },
    },
    exportModel: () => saveEncoder(encoder, run.path('encoder')),
  };
}
