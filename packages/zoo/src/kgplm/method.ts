import * as tf from '@tensorflow/tfjs';
import { Random, silentReporter, type Document, type JobControl } from 'keplm/core';
import type { Linker } from 'keplm/corpus';
import type { Encoder } from 'keplm/encoder';
import type { Device } from 'keplm/engine';
import { epochsOver, type LinkedMethod, type List } from '../shared';
import { BatchBuilder, type KgplmBatch } from './batches';
import { KgplmModel } from './model';
import { ReplacementPool } from './pool';
import type { KgplmSettings } from './settings';
import { kgplmValidation } from './validation';

export interface KgplmParts extends JobControl {
  encoder: Encoder;
  training: List<Document>;
  valid: List<Document>;
  /** Its facts rule out replacements that would also be true. */
  linker?: Linker;
  settings: KgplmSettings;
  device: Device;
}

/** After the design of KgPLM (He et al., 2020): one encoder both completes hidden mentions and detects false ones. */
export async function kgplmMethod(parts: KgplmParts): Promise<LinkedMethod<KgplmBatch>> {
  const { encoder, training, linker, settings, reporter = silentReporter } = parts;
  const random = new Random(settings.seed);
  const model = new KgplmModel(encoder, encoder.ensureMaskedLmHead(random, reporter), random);
  encoder.bert.densePositions = true;
  const pool =
    settings.scheme === 'two-tower'
      ? await new ReplacementPool(encoder.tokenizer, linker).fill(training, settings.maxLength, random, parts)
      : undefined;
  const batches = new BatchBuilder(encoder, settings, pool);
  return {
    parameters: model.parameters,
    ...epochsOver(training, settings.batchSize, (documents, random) => batches.build(documents, random)),
    losses(batch) {
      const { completion, detection } = model.run(batch).losses;
      return {
        completion: tf.sum(tf.mul(completion, batch.masked.weights)),
        detection: tf.sum(tf.mul(detection, batch.judged.weights)),
      };
    },
    lossWeights: { detection: settings.detectionWeight },
    validation: kgplmValidation(model, batches, parts),
  };
}
