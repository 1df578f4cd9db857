import { KgError, silentReporter, type JobControl } from 'keplm/core';
import type { Device, Program } from 'keplm/engine';
import type { Metrics } from 'keplm/trainer';
import { stopIfAborted, type PassFeeds, type ReadyExamples, type ReadyItem, type TaskModel } from './model';
import { PassPlanner } from './passes';
import { groupBy } from './split';
import type { Decision, DecodingContext, Example, Scored } from './task';

const ITEMS_AT_ONCE = 256;
const JACKKNIFE_PARTS = 20;

/** Runs a model on examples, without dropout. */
export class Predictor {
  private readonly program: Program<PassFeeds, 'outputs'>;

  constructor(
    private readonly model: TaskModel,
    device: Device,
  ) {
    this.program = device.compile<PassFeeds, 'outputs'>((feeds) => ({ outputs: model.outputs(feeds) }));
  }

  async measure(ready: ReadyExamples, control: JobControl = {}): Promise<Metrics> {
    return this.model.task.measure(await this.score(ready, control), this.context(control));
  }

  /** `measure`, once the task has calibrated itself on these examples. */
  async validate(ready: ReadyExamples, control: JobControl = {}): Promise<Metrics> {
    const { task } = this.model;
    const scored = await this.score(ready, control);
    task.calibrate?.(scored);
    return task.measure(scored, this.context(control));
  }

  /**
   * `measure`, and the task's first metric with each of up to 20 parts of the documents left out in turn. The parts
   * depend on the examples alone. There are none for one document, or where episodes mix the documents.
   */
  async jackknife(ready: ReadyExamples, control: JobControl = {}): Promise<{ metrics: Metrics; jackknife: number[] }> {
    const { task } = this.model;
    const [scored, context] = [await this.score(ready, control), this.context(control)];
    const documents = groupBy(scored, ({ example }) => example.group);
    const parts = task.episodes || documents.length < 2 ? 0 : Math.min(JACKKNIFE_PARTS, documents.length);
    const jackknife: number[] = [];
    for (let part = 0; part < parts; part++) {
      const others = documents.filter((_, at) => at % parts !== part).flat();
      jackknife.push((await task.measure(others, context))[task.metric]);
    }
    return { metrics: await task.measure(scored, context), jackknife };
  }

  /** One decision for each example, in order. */
  async decide(ready: ReadyExamples, control: JobControl = {}, support?: readonly Example[]): Promise<Decision[]> {
    return this.model.task.decide(await this.score(ready, control), { ...this.context(control), support });
  }

  private context(control: JobControl): DecodingContext<Example, unknown> {
    return { score: async (examples) => this.score(await this.model.prepare(examples, control), control) };
  }

  private async score(ready: ReadyExamples, { reporter = silentReporter, signal }: JobControl): Promise<Scored[]> {
    const { model } = this;
    const items = ready.items.flat();
    const planner = new PassPlanner(items, model.settings.batchTokens);
    const found = new Map<ReadyItem, Float32Array>();
    const progress = reporter.task('Predicting', items.length);
    try {
      for (let first = 0; first < items.length; first += ITEMS_AT_ONCE) {
        for (const pass of planner.plan(items.slice(first, first + ITEMS_AT_ONCE))) {
          stopIfAborted(signal);
          const { feeds, placed } = model.pack(pass);
          const { outputs } = await this.program.run(feeds);
          if (!outputs.every(Number.isFinite))
            throw new KgError('KG_NOT_FINITE', "The model's scores are not finite", 'Train again with a lower --lr');
          const width = outputs.length / pass.slots.rows;
          placed.forEach(({ firstRow, rows }, at) =>
            found.set(pass.items[at], outputs.slice(firstRow * width, (firstRow + rows) * width)),
          );
          progress.update(found.size);
        }
      }
    } finally {
      progress.finish();
    }
    return ready.examples.map((example, at) => ({
      example,
      items: ready.items[at].map((item) => ({ data: item.data, outputs: found.get(item)! })),
    }));
  }
}
