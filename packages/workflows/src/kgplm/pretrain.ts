import { InputError } from 'keplm/core';
import { trainingMemory } from 'keplm/encoder';
import {
  checkKgplmSettings,
  KGPLM_DEFAULTS,
  kgplmMethod,
  passShapeOf,
  type KgplmBatch,
  type KgplmSettings,
} from 'keplm/zoo';
import { pretrainLinked, type LinkedJob, type LinkedResult } from '../linked-pretraining';
import type { DocumentList } from '../linking/with-documents';

export type KgplmOptions = LinkedJob & Partial<KgplmSettings>;

function hasMention(documents: DocumentList): boolean {
  for (let index = 0; index < documents.length; index++) if (documents.get(index).mentions.length > 0) return true;
  return false;
}

export async function pretrainKgplm(options: KgplmOptions): Promise<LinkedResult<KgplmSettings>> {
  checkKgplmSettings(options);
  return pretrainLinked<KgplmSettings, KgplmBatch>(options, {
    kind: 'kgplm',
    defaults: () => KGPLM_DEFAULTS,
    // Facts about entities that a window does not name decide which replacements it may get.
    fingerprints: (_, linker) => (linker ? [linker.facts.fingerprint()] : []),
    memory: (encoder, settings) => ({ discriminator: trainingMemory(encoder, passShapeOf(settings)).step }),
    prepare(context) {
      if (hasMention(context.training)) return kgplmMethod(context);
      const remedy = 'Give an annotated corpus, or a --store whose entities the text names';
      throw new InputError({ file: options.corpus! }, 'the training text has no mention to hide or replace', remedy);
    },
  });
}
