import { KgError } from 'keplm/core';
import type { ScoringModel } from '../scoring-model';
import { complEx } from './complex';
import { distMult } from './distmult';
import { quatE } from './quate';
import { rotatE } from './rotate';
import { simplE } from './simple';
import { transE, transEL2 } from './transe';

const models = new Map(
  [complEx, distMult, simplE, quatE, transE, transEL2, rotatE].map((model) => [model.name, model]),
);

/** Makes a model of your own known by its name, for training and for opening its runs. */
export function registerModel(model: ScoringModel): void {
  models.set(model.name.toLowerCase(), model);
}

export function findModel(name: string): ScoringModel {
  const model = models.get(name.toLowerCase());
  if (!model)
    throw new KgError('KG_USAGE', `There is no model "${name}"`, `Choose one of ${[...models.keys()].join(', ')}`);
  return model;
}
