import * as tf from '@tensorflow/tfjs';
import { KgError, silentReporter, type JobControl } from 'keplm/core';
import { parametersOf } from 'keplm/encoder';
import { crossEntropy, type Device, type Tensors } from 'keplm/engine';
import type { Metrics } from 'keplm/trainer';
import type { LinkedMethod, List } from '../shared';
import { freezeModule } from './adapter';
import type { AdapterBackbone } from './backbone';
import type { Course, CourseSettings } from './course';
import { labelsOfExample, type KnowledgeExample } from './knowledge';
import type { StateCache, TappedPass } from './state-cache';

export interface KAdapterParts {
  backbone: AdapterBackbone;
  courses: readonly Course[];
  /** With it the encoder is frozen. Without it the encoder is trained. */
  cache?: StateCache;
}

/** One pass, under the name of its course. */
type NamedPass = Record<string, TappedPass>;

interface FixedBatch {
  course: Course;
  split: 'training' | 'valid';
  first: number;
  size: number;
}

const examplesFrom = (list: List<KnowledgeExample>, first: number, count: number): KnowledgeExample[] =>
  Array.from({ length: Math.min(count, list.length - first) }, (_, at) => list.get(first + at));

function countCorrect(logits: Float32Array, { wanted, weights }: TappedPass): number {
  const width = logits.length / wanted.data.length;
  return wanted.data.filter((label, slot) => {
    const row = logits.subarray(slot * width, (slot + 1) * width);
    return weights.data[slot] > 0 && row.every((logit, at) => at === label || logit < row[label]);
  }).length;
}

/**
 * K-Adapter's pretraining (Wang et al., 2021), and its controls. A batch is a run of a course's examples, which should
 * be in random order. Epochs reorder the batches and do not remix them, so that the cache can hold them packed.
 */
export function kAdapterMethod(
  { backbone, courses, cache }: KAdapterParts,
  { batchSize, dropout }: CourseSettings,
  device: Device,
): LinkedMethod<NamedPass> {
  if (cache) freezeModule(backbone.encoder.bert);
  for (const adapter of backbone.adapters) adapter.dropout = dropout;

  function batchesOf(course: Course, split: FixedBatch['split']): FixedBatch[] {
    const { length } = course.data[split];
    const firsts = Array.from({ length: Math.ceil(length / batchSize) }, (_, at) => at * batchSize);
    return firsts.map((first) => ({ course, split, first, size: Math.min(batchSize, length - first) }));
  }

  function passesOf({ course, split, first, size }: FixedBatch): Promise<TappedPass[]> {
    const pack = (): Promise<TappedPass[]> => course.passes(examplesFrom(course.data[split], first, size));
    return cache ? cache.get(`${course.name} ${split} ${first}`, pack) : pack();
  }

  function logitsOf(named: Tensors<NamedPass>): tf.Tensor {
    const [[name, { inputs, read, tapped, bias }]] = Object.entries(named);
    const states = backbone.fuse(tapped ?? backbone.tap(inputs, read), inputs.mask, read);
    return courses.find((course) => course.name === name)!.logits(states, bias);
  }

  const scoring = device.compile<NamedPass, 'logits'>((named) => ({ logits: logitsOf(named) }));

  /** Over all held-out labels: one that the model could not be asked for counts as wrong. */
  async function accuracyOf(course: Course, { reporter = silentReporter, signal }: JobControl): Promise<number> {
    const { valid } = course.data;
    const progress = reporter.task('Validating', valid.length);
    let [correct, total] = [0, 0];
    try {
      for (const batch of batchesOf(course, 'valid')) {
        if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Validation was interrupted', 'Resume the run');
        for (const pass of await passesOf(batch))
          correct += countCorrect((await scoring.run({ [course.name]: pass })).logits, pass);
        total += examplesFrom(valid, batch.first, batch.size).flatMap(labelsOfExample).length;
        progress.update(batch.first + batch.size);
      }
    } finally {
      progress.finish();
    }
    return correct / total;
  }

  return {
    parameters: parametersOf(backbone, ...courses.map(({ head }) => head)).filter(({ frozen }) => !frozen),
    examplesPerEpoch: courses.reduce((sum, { data }) => sum + data.training.length, 0),
    epoch: (random) =>
      random.shuffle(courses.flatMap((course) => batchesOf(course, 'training'))).map((batch) => ({
        examples: batch.size,
        build: async () => (await passesOf(batch)).map((pass) => ({ [batch.course.name]: pass })),
      })),
    losses(named) {
      const [{ wanted, weights }] = Object.values(named);
      return { loss: tf.sum(tf.mul(crossEntropy(logitsOf(named), wanted), weights)) };
    },
    validation: {
      metric: 'accuracy',
      async run(control) {
        const metrics: Metrics = { accuracy: 0 };
        for (const course of courses) {
          const accuracy = await accuracyOf(course, control);
          metrics.accuracy += accuracy / courses.length;
          if (courses.length > 1) metrics[`${course.name}Accuracy`] = accuracy;
        }
        return metrics;
      },
    },
  };
}
