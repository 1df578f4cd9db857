import { Device, type Runner } from './device';
import type { Feeds } from './host-tensor';
import { Executable } from './onnx/executable';
import type { Runtime } from './onnx/runtime';
import type { LossWeights, ModelFunction } from './pass';
import { ShapeCache, signatureOf } from './shape-cache';
import { ThreadTeam } from './simd/thread-team';
import { trace } from './trace/tracer';

/** Traces a function once for each set of feed shapes, and runs the graph on ONNX Runtime. */
export class CompiledDevice extends Device {
  readonly description: string;
  private readonly live = new Set<ShapeCache<Executable>>();
  private team?: ThreadTeam;

  constructor(
    private readonly runtime: Runtime,
    private readonly threads: number,
  ) {
    super();
    this.description = `cpu (${runtime.description})`;
  }

  protected createRunner<Inputs extends Feeds>(model: ModelFunction<Inputs>, weights?: LossWeights): Runner<Inputs> {
    const cache = new ShapeCache<Executable>();
    return {
      run: async (feeds, context) => {
        this.live.add(cache);
        const executable = await cache.get(signatureOf(feeds), () =>
          Executable.create(trace(model, feeds, weights), this.runtime, () => this.startTeam()),
        );
        return executable.run(context);
      },
      dispose: () => cache.dispose(),
    };
  }

  private async startTeam(): Promise<ThreadTeam> {
    this.team ??= new ThreadTeam(this.threads);
    await this.team.ready;
    return this.team;
  }

  async dispose(): Promise<void> {
    for (const cache of this.live) await cache.dispose();
    this.live.clear();
    await this.team?.dispose();
    this.team = undefined;
  }
}
