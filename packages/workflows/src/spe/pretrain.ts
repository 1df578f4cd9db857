import { KgError } from 'keplm/core';
import { readEncoderConfig, trainingMemory, type Encoder } from 'keplm/encoder';
import { Framer } from 'keplm/tasks';
import {
  checkSpeSettings,
  LONGEST_QUEUE,
  passShapeOf,
  sentencesWithin,
  SPE_DEFAULTS,
  speMethod,
  type SpeBatch,
  type SpeSettings,
} from 'keplm/zoo';
import { pretrainLinked, type LinkedJob, type LinkedResult } from '../linked-pretraining';
import { hasSpanEncoders, readSpanEncoders, SPE_PARTS, writeSpanEncoders } from './encoders-file';

export interface SpeOptions extends Omit<LinkedJob, 'store' | 'commonWords'>, Partial<SpeSettings> {}

/** The token head has a matrix like the word table, with its gradient and Adam's moments. */
function speMemory(encoder: Encoder, settings: SpeSettings): Record<string, number> {
  const { bert } = encoder;
  const { model, step } = trainingMemory(encoder, passShapeOf(settings));
  return {
    heads: 4 * 4 * bert.words.size,
    momentum: model / 4 + step / (bert.layers.length + 1),
    queues: 2 * 4 * (settings.queueSize ?? LONGEST_QUEUE) * bert.config.hidden_size,
  };
}

/** Trains an encoder, a span encoder and a span-pair encoder on plain sentences. */
export async function pretrainSpe(options: SpeOptions): Promise<LinkedResult<SpeSettings>> {
  checkSpeSettings(options);
  return pretrainLinked<SpeSettings, SpeBatch>(options, {
    kind: 'spe',
    defaults: () => SPE_DEFAULTS,
    cut: (document, { maxLength }) => sentencesWithin(document, maxLength),
    emptyRemedy: 'Give sentences of two words or more',
    memory: speMemory,
    async prepare(context) {
      const { encoder, settings, run } = context;
      if (encoder.tokenizer.maskId === undefined)
        throw new KgError('KG_UNSUPPORTED', "The encoder's vocabulary has no mask token", 'Use another encoder');
      const framer = await Framer.create(encoder.tokenizer, settings.maxLength);
      // Two spans need two words.
      framer.room(1, 2);
      const goesOn = hasSpanEncoders(await readEncoderConfig(options.encoder, context));
      const pretrained = goesOn ? await readSpanEncoders(options.encoder, encoder, context) : undefined;
      const method = speMethod({ ...context, framer, pretrained });
      // It would no longer fit the layers under it.
      encoder.maskedLmHead = undefined;
      encoder.bert.config.keplm_parts = SPE_PARTS;
      return { ...method, exportModel: () => writeSpanEncoders(method.tower.encoders, run.path('encoder')) };
    },
  });
}
