import { Device, type Runner } from './device';
import type { Feeds } from './host-tensor';
import { Executable } from './onnx/executable';
import type { Runtime } from './onnx/runtime';
import { isHostStage } from './onnx/stages';
import { Workspace } from './onnx/workspace';
import type { LossWeights, ModelFunction } from './pass';
import { ShapeCache, signatureOf } from './shape-cache';
import { ThreadTeam } from './simd/thread-team';
import { trace } from './trace/tracer';

/** Each holds memory for all the values of a pass. Most programs have one form, and another where an axis is 1. */
const MAX_FORMS = 4;

/** Traces a function once for each set of feed shapes, and runs the graph on ONNX Runtime. */
export class CompiledDevice extends Device {
  readonly description: string;
  private readonly live = new Set<ShapeCache<Workspace>>();
  private team?: ThreadTeam;

  constructor(
    private readonly runtime: Runtime,
    private readonly threads: number,
  ) {
    super();
    this.description = `cpu (${runtime.description})`;
  }

  protected createRunner<Inputs extends Feeds>(model: ModelFunction<Inputs>, weights?: LossWeights): Runner<Inputs> {
    const executables = new ShapeCache<Executable>();
    const workspaces = new ShapeCache<Workspace>((workspace) => workspace.dispose(), MAX_FORMS);
    return {
      run: async (feeds, context) => {
        this.live.add(workspaces);
        const executable = await executables.get(
          signatureOf(feeds),
          async () => new Executable(trace(model, feeds, weights), this.runtime),
        );
        const { form, stages } = executable;
        const workspace = await workspaces.get(form, () => Workspace.load(stages, this.runtime));
        return executable.run(context, workspace, stages.some(isHostStage) ? await this.startTeam() : undefined);
      },
      dispose: async () => {
        await executables.dispose();
        await workspaces.dispose();
      },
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
