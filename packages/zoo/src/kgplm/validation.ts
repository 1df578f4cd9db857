import * as tf from '@tensorflow/tfjs';
import type { Document, JobControl, Random } from 'keplm/core';
import type { Encoder } from 'keplm/encoder';
import type { Device, Tensors } from 'keplm/engine';
import type { Metrics, Validation } from 'keplm/trainer';
import { heldOutSums, isRight, type List } from '../shared';
import type { BatchBuilder, KgplmBatch } from './batches';
import { sumBySpan, type KgplmModel } from './model';
import type { KgplmSettings } from './settings';

function countsOf(model: KgplmModel, batch: Tensors<KgplmBatch>) {
  const { logits, labels, scores, losses } = model.run(batch);
  const [picked, judged] = [tf.sign(batch.masked.weights), tf.sign(batch.judged.weights)];
  // Short spans are corrupted more often. Holding each false span against the true one leaves that no use as a cue.
  const lead = sumBySpan(tf.mul(tf.sub(scores, model.judge(batch, batch.original)), labels), batch);
  return {
    picked,
    completionLoss: tf.mul(losses.completion, picked),
    hidden: batch.inMention,
    completed: tf.mul(isRight(logits, batch.masked.labels), batch.inMention),
    judged,
    detectionLoss: tf.mul(losses.detection, judged),
    falseSpans: tf.sign(sumBySpan(labels, batch)),
    winsLessLosses: tf.sign(lead),
  };
}

/** Both objectives on held-out text, each beside what a model that ignores the text would score. */
export function kgplmValidation(
  model: KgplmModel,
  batches: BatchBuilder,
  {
    encoder,
    valid,
    settings,
    device,
  }: { encoder: Encoder; valid: List<Document>; settings: KgplmSettings; device: Device },
): Validation {
  /** How often each token is a hidden mention's. */
  const answers = new Int32Array(encoder.bert.config.vocab_size);
  async function build(documents: Document[], random: Random): Promise<KgplmBatch[]> {
    const passes = await batches.build(documents, random);
    for (const { masked, inMention } of passes)
      masked.labels.data.forEach((id, pick) => (answers[id] += inMention.data[pick]));
    return passes;
  }
  const sumsOf = heldOutSums({ valid, build, counts: (batch) => countsOf(model, batch) }, settings, device);

  async function run(control: JobControl): Promise<Metrics> {
    answers.fill(0);
    const sums = await sumsOf(control);
    const completionLoss = sums.completionLoss / Math.max(1, sums.picked);
    const detectionLoss = sums.detectionLoss / Math.max(1, sums.judged);
    return {
      loss: completionLoss + settings.detectionWeight * detectionLoss,
      completionLoss,
      detectionLoss,
      hiddenTokens: sums.hidden,
      ...(sums.hidden > 0 && {
        completionAccuracy: sums.completed / sums.hidden,
        completionChance: answers.reduce((most, count) => Math.max(most, count)) / sums.hidden,
      }),
      falseSpans: sums.falseSpans,
      ...(sums.falseSpans > 0 && {
        detectionAccuracy: (1 + sums.winsLessLosses / sums.falseSpans) / 2,
        detectionChance: 0.5,
      }),
    };
  }
  return { metric: 'loss', lowerIsBetter: true, run };
}
