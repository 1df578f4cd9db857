import { Device, type Runner } from './device';
import { mapFeeds, type Feeds } from './host-tensor';
import { Executable } from './onnx/executable';
import type { Runtime } from './onnx/runtime';
import type { LossWeights, ModelFunction } from './pass';
import { ThreadTeam } from './simd/thread-team';
import { trace } from './trace/tracer';

/** Each compiled shape holds memory for all its intermediate values, so a program keeps only the latest few. */
const MAX_SHAPES = 4;

function signatureOf(feeds: Feeds): string {
  let signature = '';
  mapFeeds(feeds, ({ shape }, path) => (signature += `${path}[${shape.join()}]`));
  return signature;
}

/** Traces a function once for each set of feed shapes, and runs the graph on ONNX Runtime. */
export class CompiledDevice extends Device {
  readonly description: string;
  private readonly live = new Set<Executable>();
  private team?: ThreadTeam;

  constructor(
    private readonly runtime: Runtime,
    private readonly threads: number,
  ) {
    super();
    this.description = `cpu (${runtime.description})`;
  }

  protected createRunner<Inputs extends Feeds>(model: ModelFunction<Inputs>, weights?: LossWeights): Runner<Inputs> {
    // Least recently used first.
    const compiled = new Map<string, Executable>();
    const shrinkTo = async (size: number): Promise<void> => {
      for (const [signature, executable] of compiled) {
        if (compiled.size <= size) break;
        compiled.delete(signature);
        if (this.live.delete(executable)) await executable.dispose();
      }
    };
    return {
      run: async (feeds, context) => {
        const signature = signatureOf(feeds);
        let executable = compiled.get(signature);
        compiled.delete(signature);
        if (!executable) {
          await shrinkTo(MAX_SHAPES - 1);
          executable = await Executable.create(trace(model, feeds, weights), this.runtime, () => this.startTeam());
          this.live.add(executable);
        }
        compiled.set(signature, executable);
        return executable.run(context);
      },
      dispose: () => shrinkTo(0),
    };
  }

  private async startTeam(): Promise<ThreadTeam> {
    this.team ??= new ThreadTeam(this.threads);
    await this.team.ready;
    return this.team;
  }

  async dispose(): Promise<void> {
    for (const executable of this.live) await executable.dispose();
    this.live.clear();
    await this.team?.dispose();
    this.team = undefined;
  }
}
