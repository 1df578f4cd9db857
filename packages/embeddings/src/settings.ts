import { KgError, ranks } from 'keplm/core';
import { OPTIMIZERS, type OptimizerSettings } from 'keplm/engine';
import type { TrainingSettings } from 'keplm/trainer';
import { RANKING_LOSSES, type LossName, type LossSettings } from './losses';
import { findModel } from './models';

export interface EmbeddingSettings extends TrainingSettings, LossSettings {
  model: string;
  /** Real numbers in an entity vector: ComplEx at 512 has 256 complex coordinates. */
  dim: number;
  /** Negatives shared by a batch, or `all` for 1-vs-all. */
  negatives: number | 'all';
  /** The share of negatives drawn by their frequency in training triples. The rest are uniform. */
  frequentShare: number;
  /** The most answers of one query that share a row of scores in a batch. */
  groupSize: number;
  loss: LossName;
  /** The weight of the N3 penalty. */
  n3: number;
  dropout: number;
  relationDropout: number;
  /** Learn a separate inverse for each relation. */
  reciprocal: boolean;
  /** The weight of the relation prediction loss. */
  relationWeight: number;
  optimizer: OptimizerSettings['kind'];
  /** The standard deviation of the initial values. */
  initScale: number;
  /** Divides the entities into this many parts, of which each rank holds two at a time. */
  partitions?: number;
}

/** An epoch moves the table through memory about this many times. */
export const MOST_PARTITIONS = 512;

export function checkEmbeddingSettings(settings: EmbeddingSettings): void {
  const { dim, negatives, loss, optimizer, partitions } = settings;
  const { name, parts, relationQuery } = findModel(settings.model);
  const demand = (holds: boolean, problem: string, remedy: string): void => {
    if (!holds) throw new KgError('KG_USAGE', problem, remedy);
  };
  demand(dim > 0 && dim % parts === 0, `${name} cannot have --dim ${dim}`, `Give a positive multiple of ${parts}`);
  demand(
    negatives === 'all' || (Number.isInteger(negatives) && negatives > 0),
    `--negatives cannot be ${negatives}`,
    'Give a whole number above 0, or all',
  );
  demand(
    Object.hasOwn(RANKING_LOSSES, loss),
    `There is no loss "${loss}"`,
    `Choose one of ${Object.keys(RANKING_LOSSES).join(', ')}`,
  );
  demand(
    Number.isInteger(settings.groupSize) && settings.groupSize > 0,
    `--group-size cannot be ${settings.groupSize}`,
    'Give a whole number above 0',
  );
  const fewest = 2 * ranks().count;
  demand(
    partitions === undefined || (partitions % 2 === 0 && partitions >= 2 && partitions <= MOST_PARTITIONS),
    `--partitions cannot be ${partitions}`,
    `Give an even number up to ${MOST_PARTITIONS}. A multiple of ${fewest} keeps every rank at work`,
  );
  demand(
    OPTIMIZERS.includes(optimizer),
    `There is no optimiser "${optimizer}"`,
    `Choose one of ${OPTIMIZERS.join(', ')}`,
  );
  demand(
    settings.relationWeight === 0 || relationQuery !== undefined,
    `${name} has no relation prediction`,
    'Give --relation-weight 0',
  );
  demand(
    Math.max(settings.dropout, settings.relationDropout, settings.frequentShare) < 1,
    'A dropout rate or share is 1 or more',
    'Give a number below 1',
  );
}
