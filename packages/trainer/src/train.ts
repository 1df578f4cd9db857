import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import {
  fromLeader,
  KgError,
  onLeader,
  Random,
  ranks,
  silentReporter,
  type IndexedGraph,
  type JobControl,
  type Reporter,
} from 'keplm/core';
import { Optimizer, type Device, type Feeds, type Parameter, type TrainingProgram } from 'keplm/engine';
import { diverged, initialState, loadCheckpoint, readModelRecord, saveCheckpoint, saveModel } from './checkpoint';
import { PassRunner } from './data-parallel';
import type { Method, Metrics, PlannedBatch } from './method';
import { MetricsLog } from './metrics-log';
import type { Run } from './run';
import { rateFactor } from './settings';

export interface TrainingControl extends JobControl {
  /** Steps between checkpoints. By default there is one a minute, or fewer where they are slow to write. */
  checkpointEvery?: number;
}

export interface TrainingResult {
  run: string;
  device: string;
  steps: number;
  epochs: number;
  examples: number;
  /** Loading, validation and saving are left out. */
  trainSeconds: number;
  resumedFromStep: number;
  ranks: number;
  stoppedBy: 'epochs' | 'steps' | 'time' | 'patience';
  /** The step of the model that was kept, and its held-out metrics. */
  bestStep: number;
  validation: Metrics;
}

const LOG_EVERY_STEPS = 50;
const CHECKPOINT_SECONDS = 60;
/** At least this much work goes between checkpoints for each second that one takes to write. */
const CHECKPOINT_PAYOFF = 20;
/** Random sources for preparing epochs count down from here, apart from those of the epochs and the steps. */
const PREPARATION_STREAM = -(2 ** 30);

const now = (): number => performance.now() / 1000;
const describe = (metrics: Metrics): string =>
  Object.entries(metrics)
    .map(([name, value]) => `${name} ${Number.isInteger(value) ? value : value.toPrecision(4)}`)
    .join(', ');

/**
 * The one training loop. It writes the folder of a planned run, with a copy of `graph` if there is one, and leaves
 * the best model there and in the method's parameters.
 */
export async function train<Batch extends Feeds>(
  method: Method<Batch>,
  run: Run,
  device: Device,
  { graph, ...control }: TrainingControl & { graph?: IndexedGraph } = {},
): Promise<TrainingResult> {
  const program = device.compileTraining<Batch>((batch) => method.losses(batch), method.lossWeights);
  try {
    const training = new Training(method, run, device, program, control);
    await run.begin(graph);
    return await training.complete();
  } finally {
    await program.dispose();
  }
}

class Training<Batch extends Feeds> {
  private state = initialState();
  private log!: MetricsLog;
  private readonly optimizer: Optimizer;
  private readonly reporter: Reporter;
  /** When the run would have begun had it never been stopped. */
  private origin = now();
  private nextCheckpoint = now() + CHECKPOINT_SECONDS;
  private stepSeconds = 0;
  /** The leader's clock at the latest `tick`. Nothing is decided by a rank's own. */
  private clock = { seconds: 0, checkpointDue: false };
  private readonly ranks = ranks();
  /** Those that every rank holds and trains. */
  private readonly replicated: Parameter[];
  private readonly passes: PassRunner<Batch>;

  constructor(
    private readonly method: Method<Batch>,
    private readonly run: Run,
    private readonly device: Device,
    program: TrainingProgram<Batch>,
    private readonly control: TrainingControl,
  ) {
    const { parameters, table } = method;
    this.optimizer = new Optimizer(table ? [table.window, ...parameters] : parameters, method.optimizer);
    this.replicated = this.optimizer.parameters.filter((parameter) => parameter !== table?.window);
    this.reporter = control.reporter ?? silentReporter;
    this.passes = new PassRunner(program, device, this.replicated, this.reporter, method.dividesSteps);
  }

  async complete(): Promise<TrainingResult> {
    const { method, run, reporter } = this;
    const device = this.device.description;
    await method.table?.open(this.optimizer, run.resuming ? run.path('checkpoint') : undefined);
    if (run.resuming) this.state = await loadCheckpoint(run, method, this.optimizer);
    await this.copyLeader();
    const { state } = this;
    if (method.stages) state.stage ??= { index: 0, firstStep: 0, preparedEpoch: -1, metrics: {} };
    const resumedFromStep = state.step;
    this.origin -= state.elapsedSeconds;
    this.log = new MetricsLog(run.path('log'), state.logBytes);
    const { count } = this.ranks;
    const where = count > 1 ? `${count} ranks of ${device}, ${run.settings.batchSize} examples a step` : device;
    reporter.message(`Training on ${where}${run.resuming ? `, from step ${state.step}` : ''}.`);

    try {
      // A time budget must know how long the final validation will take.
      if (run.settings.maxMinutes !== undefined && state.validatedAt < 0) {
        if (method.validation?.estimateSeconds) state.validationSeconds = await method.validation.estimateSeconds();
        else await this.validate();
      }
      await this.loop();
      const stoppedBy = this.stopReason()!;
      if (state.validatedAt !== state.examples || state.bestScore === undefined)
        await this.keepIfBest(await this.validate());
      await this.checkpoint();
      const { step: bestStep, validation } = await onLeader(() => readModelRecord(run));
      if (method.table) await onLeader(() => rm(run.path('partitions'), { recursive: true }));
      if (bestStep !== state.step) {
        await onLeader(() => run.loadModel(method.parameters));
        await this.copyLeader();
      }
      const { step: steps, examples, trainSeconds } = state;
      const epochs = examples / method.examplesPerEpoch;
      return {
        run: run.folder,
        device,
        steps,
        epochs,
        examples,
        trainSeconds,
        resumedFromStep,
        ranks: count,
        stoppedBy,
        bestStep,
        validation,
      };
    } catch (failure) {
      const error = this.ranks.shareFailure(failure);
      if (!(error instanceof KgError && error.code === 'KG_INTERRUPTED')) throw error;
      await this.checkpoint();
      if (!(await onLeader(() => existsSync(run.path('model')))))
        await saveModel(run, method, { step: state.step, validation: {} });
      throw new KgError(
        'KG_INTERRUPTED',
        `Training stopped at step ${state.step} and is saved in ${run.folder}`,
        'Continue it with --resume',
      );
    }
  }

  private async copyLeader(): Promise<void> {
    if (this.ranks.count === 1) return;
    await this.device.sync();
    this.ranks.broadcast(this.replicated.map(({ data }) => data));
  }

  private tick(): void {
    const { state, origin, nextCheckpoint } = this;
    const clock = { seconds: now() - origin, checkpointDue: now() > nextCheckpoint };
    [this.clock, this.stepSeconds, state.validationSeconds] = fromLeader([
      clock,
      this.stepSeconds,
      state.validationSeconds,
    ]);
  }

  private async loop(): Promise<void> {
    const { state, method, control } = this;
    const progress = this.reporter.task('Training', 1);
    let stepStart = now();
    try {
      await this.validateIfDue();
      this.tick();
      while (!this.stopReason()) {
        if (state.stage && state.stage.preparedEpoch < state.epoch) {
          await this.prepareEpoch();
          this.tick();
          stepStart = now();
        }
        let position = 0;
        for await (const batch of method.epoch(new Random(this.run.settings.seed, -1 - state.epoch))) {
          if (position++ < state.batch) continue;
          if (this.stopReason()) return;
          if (this.stageIsOver()) break;
          if (control.signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Training was interrupted', 'Resume it');
          const losses = await this.step(batch);
          state.trainSeconds += this.stepSeconds = now() - stepStart;
          progress.update(this.share(0), `epoch ${state.epoch + 1}, ${describe(losses)}`);
          await this.validateIfDue();
          this.tick();
          if (control.checkpointEvery ? state.step % control.checkpointEvery === 0 : this.clock.checkpointDue)
            await this.checkpoint();
          stepStart = now();
        }
        if (position === 0)
          throw new KgError(
            'KG_BAD_INPUT',
            'There is nothing to train on',
            'Check that the input holds training examples',
          );
        state.epoch++;
        state.batch = 0;
      }
    } finally {
      progress.finish();
    }
  }

  /** A share of the budget as a share of the present stage. */
  private ofStage(share: number): number {
    return Math.max(0, share * (this.method.stages?.count ?? 1) - (this.state.stage?.index ?? 0));
  }

  private stageIsOver(): boolean {
    const { stage, step } = this.state;
    if (!stage || step === stage.firstStep || stage.index === this.method.stages!.count - 1) return false;
    return this.ofStage(this.share(0)) >= 1;
  }

  private async prepareEpoch(): Promise<void> {
    const { state, optimizer } = this;
    const [stage, stages] = [state.stage!, this.method.stages!];
    const forget = (parameters: readonly Parameter[]): void =>
      parameters.forEach((parameter) => optimizer.stateOf(parameter).forEach((slot) => slot.forWriting().fill(0)));
    await this.device.sync();
    if (this.stageIsOver()) {
      if (state.validatedAt !== state.examples) await this.keepIfBest(await this.validate());
      forget(optimizer.parameters);
      Object.assign(stage, { index: stage.index + 1, firstStep: state.step });
    }
    this.tick();
    const [started, share] = [now(), this.share(0)];
    const examplesLeft =
      state.step === 0 ? Infinity : (state.examples / share) * ((stage.index + 1) / stages.count - share);
    const random = new Random(this.run.settings.seed, PREPARATION_STREAM - state.epoch);
    await stages.prepareEpoch({ ...this.control, stage: stage.index, examplesLeft, random, forget });
    stage.preparedEpoch = state.epoch;
    Object.assign(stages.state, fromLeader(stages.state));
    state.trainSeconds += now() - started;
  }

  private async step(batch: PlannedBatch<Batch>): Promise<Metrics> {
    const { state } = this;
    const { settings } = this.run;
    const random = new Random(settings.seed, state.step + 1);
    const passes = [await batch.build(random)].flat() as Batch[];
    const losses = await this.passes.run(passes, random, state.step + 1);
    if (!Object.values(losses).every(Number.isFinite)) throw diverged('The loss', state.step + 1);
    const rate =
      settings.lr * rateFactor(settings, this.ofStage(this.share(0)), this.ofStage(this.share(1, batch.examples)));
    await this.device.update(this.optimizer, ++state.step - (state.stage?.firstStep ?? 0), rate);
    state.batch++;
    state.examples += batch.examples;
    this.log.addLosses(losses);
    if (state.step % LOG_EVERY_STEPS === 0) this.log.flushLosses({ ...this.position(), rate });
    return losses;
  }

  /** How much of each limit will be spent after this many more steps and examples. */
  private shares(steps: number, examples = 0): Record<'steps' | 'epochs' | 'time', number> {
    const { state, method } = this;
    const { steps: maxSteps = Infinity, epochs = Infinity, maxMinutes = Infinity } = this.run.settings;
    const seconds = this.clock.seconds + steps * this.stepSeconds;
    return {
      steps: maxSteps === 0 ? 1 : (state.step + steps) / maxSteps,
      epochs: epochs === 0 ? 1 : (state.examples + examples) / (epochs * method.examplesPerEpoch),
      // However short the time, one step is taken.
      time: state.step + steps === 0 ? 0 : seconds / Math.max(1e-9, 60 * maxMinutes - state.validationSeconds),
    };
  }

  private share(steps: number, examples = 0): number {
    return Math.min(1, Math.max(...Object.values(this.shares(steps, examples))));
  }

  private stopReason(): TrainingResult['stoppedBy'] | undefined {
    const { patience } = this.run.settings;
    if (patience && this.state.stale >= patience) return 'patience';
    const shares = this.shares(0);
    return (['steps', 'epochs', 'time'] as const).find((limit) => shares[limit] >= 1);
  }

  private position(): Metrics {
    const { step, examples, trainSeconds } = this.state;
    return { step, epoch: examples / this.method.examplesPerEpoch, examples, trainSeconds };
  }

  private async validateIfDue(): Promise<void> {
    const { state, method } = this;
    const period = (examples: number): number =>
      Math.floor(examples / (this.run.settings.validateEvery * method.examplesPerEpoch));
    if (method.validation && period(state.examples) > period(Math.max(0, state.validatedAt)))
      await this.keepIfBest(await this.validate());
  }

  private async validate(): Promise<Metrics> {
    const { state } = this;
    const started = now();
    await this.device.sync();
    const metrics = { ...state.stage?.metrics, ...fromLeader(await this.method.validation?.run(this.control)) };
    if (state.stage) state.stage.metrics = metrics;
    Object.assign(state, { validationSeconds: now() - started, validatedAt: state.examples });
    this.log.flushLosses(this.position());
    if (this.method.validation) {
      this.log.write({ event: 'validation', ...this.position(), validation: metrics });
      this.reporter.message(`Epoch ${+this.position().epoch.toFixed(2)}, step ${state.step}: ${describe(metrics)}`);
    }
    return metrics;
  }

  private async keepIfBest(validation: Metrics): Promise<void> {
    const { state, method } = this;
    const score =
      method.validation && !method.stages
        ? validation[method.validation.metric] * (method.validation.lowerIsBetter ? -1 : 1)
        : state.step;
    if (!Number.isFinite(score)) throw diverged('The validation metric', state.step);
    if (state.bestScore !== undefined && score <= state.bestScore) return void state.stale++;
    const started = now();
    await saveModel(this.run, method, { step: state.step, validation });
    await onLeader(() => method.exportModel?.(this.control));
    Object.assign(state, { bestScore: score, stale: 0, validationSeconds: state.validationSeconds + now() - started });
  }

  private async checkpoint(): Promise<void> {
    const started = now();
    await this.device.sync();
    this.log.flushLosses(this.position());
    Object.assign(this.state, { elapsedSeconds: started - this.origin, logBytes: this.log.bytes });
    await saveCheckpoint(this.run, this.method, this.optimizer, this.state);
    this.nextCheckpoint = now() + Math.max(CHECKPOINT_SECONDS, CHECKPOINT_PAYOFF * (now() - started));
    this.tick();
  }
}
