import type { TrainingResult } from 'keplm/trainer';
import type { LinkedJob } from '../linked-pretraining';

// PLACEHOLDER
export async function pretrainKgplm(options: LinkedJob): Promise<TrainingResult> {
  throw new Error(options.out);
}
