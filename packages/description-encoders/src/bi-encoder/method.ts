import { Random, silentReporter, type IndexedGraph, type JobControl } from 'keplm/core';
import { parametersOf, saveEncoder, type Encoder, type TextList } from 'keplm/encoder';
import type { Device } from 'keplm/engine';
import type { Method, PlannedBatch, Run } from 'keplm/trainer';
import { BiEncoderBatches, knowledgeTerm, type BiEncoderBatch } from './batches';
import { BiEncoder } from './model';
import { BiEncoderScoring } from './scorer';
import type { BiEncoderSettings } from './settings';
import { StepSampler } from './step-sampler';
import { shelfOf } from './trained';
import { TextValidation } from './validation';

export interface BiEncoderParts {
  encoder: Encoder;
  graph: IndexedGraph;
  /** Masked-LM text, a document each. Without it, the texts of training entities serve. */
  corpus?: TextList;
}

/**
 * KEPLER (Wang et al., 2021): an entity's embedding is its encoded description, and one encoder learns a scoring
 * function over those beside masked LM. With other settings it is the contrastive recipe, after SimKGC (Wang et al.,
 * 2022). docs/kepler.md lists the departures from both.
 */
export function biEncoderMethod(
  { encoder, graph, corpus }: BiEncoderParts,
  run: Run<BiEncoderSettings>,
  device: Device,
  { reporter = silentReporter }: JobControl = {},
): Method<BiEncoderBatch> {
  const { settings } = run;
  const { bert } = encoder;
  const random = new Random(settings.seed);
  bert.dropout = { hidden: settings.dropout, attention: settings.dropout };
  const head = settings.mlmShare > 0 ? encoder.ensureMaskedLmHead(random, reporter) : undefined;
  const model = new BiEncoder(encoder, settings, graph.relations.ids.length);
  model.initialize(random);
  const batches = new BiEncoderBatches(model, graph, new StepSampler(model, graph), device, corpus);
  const validation =
    graph.triples.valid.length > 0
      ? new TextValidation(new BiEncoderScoring(model, device, graph.relations.ids), graph, model.conditionsAnchors)
      : undefined;
  const examplesPerEpoch = (2 * graph.triples.train.length) / 3;

  const plan = (): PlannedBatch<BiEncoderBatch> => ({
    examples: settings.batchSize,
    async build(source) {
      const { passes, examples } = await batches.draw(source);
      this.examples = examples;
      return passes;
    },
  });

  return {
    parameters: [...parametersOf(bert, head), ...model.ownParameters],
    optimizer: { kind: 'adam', betas: [0.9, 0.98], epsilon: 1e-6, weightDecay: 0.01, clipNorm: settings.paper ? 0 : 1 },
    examplesPerEpoch,
    dividesSteps: true,
    // Batches are drawn independently, so an epoch is only a count of queries.
    *epoch() {
      for (let planned = 0; planned < examplesPerEpoch; planned += settings.batchSize) yield plan();
    },
    losses: (batch) => ({
      ...((batch.texts ?? batch.queries) && { ke: knowledgeTerm(model, batch) }),
      ...(batch.masked && { mlm: head!.loss(batch.masked) }),
    }),
    lossWeights: { mlm: settings.mlmWeight },
    validation,
    async exportModel() {
      await saveEncoder(encoder, run.path('encoder'));
      validation?.shelf.copyTo(shelfOf(run));
    },
  };
}
