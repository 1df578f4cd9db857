// A step across ranks: each runs some of its passes, and their gradients are added up before the one update.
import { ownItems, ranks } from 'keplm/core';
import { feedSize, type Feeds, type Parameter } from 'keplm/engine';
import type { Metrics } from './method';

export const ownPasses = <Batch extends Feeds>(passes: Batch[]): Batch[] => ownItems(passes, passes.map(feedSize));

export function addLosses(sums: Metrics, losses: Metrics): Metrics {
  for (const [name, loss] of Object.entries(losses)) sums[name] = (sums[name] ?? 0) + loss;
  return sums;
}

/**
 * Leaves every rank with the gradients of all, and returns the losses of all. Of a table that was read by row, only the
 * rows that some rank touched travel, and only those are updated.
 */
export function sumStep(parameters: readonly Parameter[], losses: Metrics): Metrics {
  const group = ranks();
  const reports = group.gather({ losses, reach: parameters.map(({ gradient }) => gradient.reach) });
  group.sum(parameters.map(({ gradient }, at) => gradient.widen(reports.map(({ reach }) => reach[at]))));
  return reports.map((report) => report.losses).reduce(addLosses, {});
}
