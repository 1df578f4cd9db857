import { KgError } from 'keplm/core';
import type { ScoringModel } from './scoring-model';
import type { EmbeddingSettings } from './settings';

const PRESET_MODEL = 'complex';

const SHARED: Partial<EmbeddingSettings> = {
  dim: 512,
  frequentShare: 0.5,
  groupSize: 16,
  n3: 0.01,
  relationWeight: 0.125,
  optimizer: 'adagrad',
  batchSize: 1000,
  schedule: 'linear',
};

/** Chosen on each benchmark's validation split. docs/embeddings.md gives what they reach. */
const PRESETS: Record<string, Partial<EmbeddingSettings>> = {
  umls: { negatives: 'all', groupSize: 1, batchSize: 500, lr: 0.5, epochs: 40, validateEvery: 4 },
  'codex-s': { negatives: 'all', lr: 0.2, epochs: 30, validateEvery: 3 },
  'codex-m': { dim: 1024, negatives: 2000, n3: 0.015, lr: 0.15, epochs: 14, validateEvery: 2 },
  'fb15k-237': {
    dim: 1024,
    negatives: 1000,
    n3: 0.05,
    relationWeight: 2,
    lr: 0.2,
    epochs: 26,
    validateEvery: 13,
  },
  wn18rr: {
    negatives: 4000,
    frequentShare: 0,
    n3: 0.1,
    relationWeight: 0.05,
    batchSize: 250,
    lr: 0.3,
    epochs: 18,
    validateEvery: 3,
  },
};

export function presetSettings(preset: string, model: ScoringModel): Partial<EmbeddingSettings> {
  const name = preset.toLowerCase();
  if (!Object.hasOwn(PRESETS, name)) {
    throw new KgError('KG_USAGE', `There is no preset "${preset}"`, `Choose one of ${Object.keys(PRESETS).join(', ')}`);
  }
  if (model.name !== PRESET_MODEL) {
    throw new KgError('KG_USAGE', `The presets are tuned for ${PRESET_MODEL}, not ${model.name}`, 'Leave out --preset');
  }
  return { ...SHARED, ...PRESETS[name] };
}
