// A step across ranks: each runs some of its passes, and their gradients are added up before the one update.
import { ownItems, Random, ranks, type Reporter } from 'keplm/core';
import { feedSize, type Device, type Feeds, type Parameter, type TrainingProgram } from 'keplm/engine';
import type { Metrics } from './method';

export function addLosses(sums: Metrics, losses: Metrics): Metrics {
  for (const [name, loss] of Object.entries(losses)) sums[name] = (sums[name] ?? 0) + loss;
  return sums;
}

/**
 * Leaves every rank with the gradients of all, and returns the losses of all. Of a table that was read by row, only the
 * rows that some rank touched travel, and only those are updated.
 */
function sumStep(parameters: readonly Parameter[], losses: Metrics): Metrics {
  const group = ranks();
  const reports = group.gather({ losses, reach: parameters.map(({ gradient }) => gradient.reach) });
  group.sum(parameters.map(({ gradient }, at) => gradient.widen(reports.map(({ reach }) => reach[at]))));
  return reports.map((report) => report.losses).reduce(addLosses, {});
}

export class PassRunner<Batch extends Feeds> {
  private hasWarnedOfIdleRanks = false;

  constructor(
    private readonly program: TrainingProgram<Batch>,
    private readonly device: Device,
    /** The parameters that every rank holds and trains. */
    private readonly replicated: readonly Parameter[],
    private readonly reporter: Reporter,
    /** Whether the method builds only this rank's passes. */
    private readonly dividesSteps = false,
  ) {}

  /** Leaves the whole step's gradients in the parameters, and returns its losses. */
  async run(passes: Batch[], random: Random, step: number): Promise<Metrics> {
    const { rank, count } = ranks();
    if (count === 1) return this.runEach(passes, random);
    if (!this.dividesSteps && passes.length < count && !this.hasWarnedOfIdleRanks) {
      this.hasWarnedOfIdleRanks = true;
      this.reporter.message(
        `Step ${step} has work for ${passes.length} of ${count} ranks. If many are so small, raise --batch-size or lower --batch-tokens.`,
      );
    }
    const own = this.dividesSteps ? passes : ownItems(passes, passes.map(feedSize));
    // Each rank has dropout masks of its own.
    const losses = await this.runEach(own, new Random(random.uint32(), rank));
    await this.device.syncGradients();
    return sumStep(this.replicated, losses);
  }

  private async runEach(passes: Batch[], random: Random): Promise<Metrics> {
    const losses: Metrics = {};
    for (const pass of passes) addLosses(losses, await this.program.run(pass, random));
    return losses;
  }
}
