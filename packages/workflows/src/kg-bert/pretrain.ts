import { silentReporter } from 'keplm/core';
import {
  checkKgBertSettings,
  defaultKgBertSettings,
  kgBertMemory,
  kgBertMethod,
  kgBertTexts,
  type KgBertSettings,
} from 'keplm/description-encoders';
import { claimMemory } from 'keplm/trainer';
import { pretrainOnGraph, type GraphPretrainingOptions, type GraphPretrainingResult } from '../graph-pretraining';

export type KgBertOptions = GraphPretrainingOptions<KgBertSettings>;
export type KgBertResult = GraphPretrainingResult<KgBertSettings>;

export const pretrainKgBert = (options: KgBertOptions): Promise<KgBertResult> =>
  pretrainOnGraph(options, {
    kind: 'kg-bert',
    defaults: (encoder, _, given) => defaultKgBertSettings(encoder, given),
    check(encoder, graph, settings: KgBertSettings) {
      checkKgBertSettings(settings);
      const remedy = 'Lower --batch-size, or use a smaller encoder';
      claimMemory(kgBertMemory(encoder, graph, settings), remedy, options.reporter ?? silentReporter);
    },
    entityTexts: (graph, settings) => kgBertTexts(graph, settings).entities,
    method: kgBertMethod,
  });
