import * as tf from '@tensorflow/tfjs';
import { Random, silentReporter, type IndexedGraph, type JobControl } from 'keplm/core';
import { Embedder, encodePooled, parametersOf, saveEncoder, type Encoder, type TextList } from 'keplm/encoder';
import { crossEntropy, type Device, type Tensors } from 'keplm/engine';
import { linkValidator } from 'keplm/evaluation';
import type { Method, PlannedBatch, Run, Validation } from 'keplm/trainer';
import type { SubgraphSampler } from '../subgraph-sampler';
import { KeplerBatches, type BatchQueries, type KeplerBatch } from './batches';
import { EntityVectors } from './entity-vectors';
import type { KeplerSettings } from './settings';

export interface KeplerParts {
  encoder: Encoder;
  graph: IndexedGraph;
  /** Over the graph's training triples. */
  sampler: SubgraphSampler;
  /** Masked-LM text, a document each. Without it, the texts of training entities serve. */
  corpus?: TextList;
}

const TIMED_TEXTS = 256;
/** Of validation's time beyond encoding: ranking, and writing the model. */
const TIME_MARGIN = 1.1;

/** [slots, dim] at unit length. The guard is for empty slots. */
const normalize = (vectors: tf.Tensor): tf.Tensor =>
  tf.mul(vectors, tf.rsqrt(tf.add(tf.sum(tf.square(vectors), 1, true), 1e-12)));

/** The mean cross-entropy of each query's answer among the batch's entities, `vectors` [slots, dim]. */
export function knowledgeLoss(
  { model, relations }: Pick<EntityVectors, 'model' | 'relations'>,
  vectors: tf.Tensor,
  queries: Tensors<BatchQueries>,
  temperature: number,
): tf.Tensor {
  const asked = model.query(tf.gather(vectors, queries.anchors), relations.lookUp(queries.relations));
  const scores = model.similarity.matrix(asked, vectors); // [queries, slots]
  const logits = tf.add(tf.div(scores, temperature), queries.exclusions);
  return tf.sum(tf.mul(crossEntropy(logits, queries.answers), queries.weights));
}

/**
 * KEPLER (Wang et al., 2021): an entity's embedding is its encoded description, and one encoder learns TransE over
 * those beside masked LM. Departures from the paper: vectors are mean-pooled and of unit length, the loss is a softmax
 * over the entities of the batch, and each relation has a learned inverse. docs/kepler.md has the full list.
 */
export function keplerMethod(
  { encoder, graph, sampler, corpus }: KeplerParts,
  run: Run<KeplerSettings>,
  device: Device,
  { reporter = silentReporter }: JobControl = {},
): Method<KeplerBatch> {
  const { settings } = run;
  const { bert } = encoder;
  const { texts } = sampler;
  bert.dropout = { hidden: settings.dropout, attention: settings.dropout };
  const head = settings.mlmShare > 0 ? encoder.ensureMaskedLmHead(new Random(settings.seed), reporter) : undefined;
  const vectors = new EntityVectors(graph, settings.score, bert.config.hidden_size);
  const batches = new KeplerBatches(graph, sampler, settings, corpus);
  const embedder = new Embedder(device, encoder, settings.pool, settings.maxLength, normalize);
  const encodeEntities = (control: JobControl): Promise<void> => embedder.embed(texts, vectors.entities.data, control);
  const examplesPerEpoch = (2 * graph.triples.train.length) / 3;

  const plan = (): PlannedBatch<KeplerBatch> => ({
    examples: settings.batchSize,
    async build(random) {
      const { batch, examples } = await batches.draw(random);
      this.examples = examples;
      return batch;
    },
  });

  function validation(): Validation {
    const [validate, scorer] = [linkValidator(graph), vectors.scorer(device)];
    return {
      metric: 'mrr',
      async run(control) {
        await encodeEntities(control);
        return validate(scorer, control);
      },
      async estimateSeconds() {
        const length = Math.min(TIMED_TEXTS, texts.length);
        const get = (at: number): string => texts.get(Math.floor((at * texts.length) / length));
        await embedder.embed({ length: 1, get }, vectors.entities.data); // Compiles it.
        const started = performance.now();
        await embedder.embed({ length, get }, vectors.entities.data);
        return ((TIME_MARGIN * (performance.now() - started)) / 1000) * (texts.length / length);
      },
    };
  }

  const validates = graph.triples.valid.length > 0;
  return {
    parameters: [...parametersOf(bert, head), vectors.relations.parameter],
    optimizer: { kind: 'adam', betas: [0.9, 0.98], epsilon: 1e-6, weightDecay: 0.01, clipNorm: 1 },
    examplesPerEpoch,
    // Batches are drawn independently, so an epoch is only a count of queries.
    epoch: () => Array.from({ length: Math.ceil(examplesPerEpoch / settings.batchSize) }, plan),
    losses: (batch) => ({
      ke: knowledgeLoss(vectors, normalize(encodePooled(bert, batch.texts)), batch.queries, settings.temperature),
      ...(head && { mlm: head.loss(batch.masked!) }),
    }),
    lossWeights: { mlm: settings.mlmWeight },
    validation: validates ? validation() : undefined,
    async exportModel(control) {
      if (!validates) await encodeEntities(control);
      await saveEncoder(encoder, run.path('encoder'));
      await vectors.save(run);
    },
  };
}
