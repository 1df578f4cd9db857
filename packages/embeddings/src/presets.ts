import { KgError } from 'keplm/core';
import type { ScoringModel } from './scoring-model';
import type { EmbeddingSettings } from './settings';

/** Settings chosen on each benchmark's validation split, by model. docs/embeddings.md gives what they reach. */
const PRESETS: Record<string, Record<string, Partial<EmbeddingSettings>>> = {};

export function presetSettings(preset: string, model: ScoringModel): Partial<EmbeddingSettings> {
  const name = preset.toLowerCase();
  if (!Object.hasOwn(PRESETS, name))
    throw new KgError('KG_USAGE', `There is no preset "${preset}"`, `Choose one of ${Object.keys(PRESETS).join(', ')}`);
  if (Object.hasOwn(PRESETS[name], model.name)) return PRESETS[name][model.name];
  throw new KgError(
    'KG_USAGE',
    `The preset ${name} is tuned for ${Object.keys(PRESETS[name]).join(', ')}, not ${model.name}`,
    'Leave out --preset',
  );
}
