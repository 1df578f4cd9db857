import type { EncoderInputs } from 'keplm/encoder';
import { hostTensor, type Device, type HostTensor, type Program } from 'keplm/engine';
import type { AdapterBackbone, TappedStates } from './backbone';
import type { CoursePass } from './course';

export interface TappedPass extends CoursePass {
  /** Absent where the encoder is trained, and so runs within the step. */
  tapped?: TappedStates<HostTensor>;
}

/** What a pass takes up together with its tapped states. */
function tappedBytes({ taps, width }: AdapterBackbone, { inputs, ...rest }: CoursePass): number {
  const own = [...Object.values(inputs), ...Object.values(rest)] as (HostTensor | undefined)[];
  const states = taps.length * inputs.tokenIds.data.length + rest.read.data.length;
  return own.reduce((bytes, feed) => bytes + (feed?.data.byteLength ?? 0), 4 * width * states);
}

/**
 * Runs the frozen encoder, with no gradient and no dropout, and keeps the first batches that fit the budget. A batch is
 * packed alike whenever it is computed, so a kept one equals a fresh one to the bit.
 */
export class StateCache {
  bytes = 0;
  /** Batches that were asked for and were, or were not, at hand. */
  hits = 0;
  misses = 0;
  private readonly kept = new Map<string, TappedPass[]>();
  private readonly program: Program<{ inputs: EncoderInputs; read: HostTensor }, string>;

  constructor(
    private readonly backbone: AdapterBackbone,
    device: Device,
    private readonly budgetBytes: number,
  ) {
    this.program = device.compile(({ inputs, read }) => backbone.tap(inputs, read));
  }

  /** `pack` must give the same passes whenever `key` is the same. */
  async get(key: string, pack: () => Promise<CoursePass[]>): Promise<TappedPass[]> {
    const kept = this.kept.get(key);
    this[kept ? 'hits' : 'misses']++;
    if (kept) return kept;
    const { width } = this.backbone;
    const passes: TappedPass[] = [];
    let bytes = 0;
    for (const pass of await pack()) {
      const outputs = Object.entries(await this.program.run({ inputs: pass.inputs, read: pass.read }));
      const states = outputs.map(([name, data]) => [name, hostTensor(data.slice(), [data.length / width, width])]);
      passes.push({ ...pass, tapped: Object.fromEntries(states) });
      bytes += tappedBytes(this.backbone, pass);
    }
    if (this.bytes + bytes <= this.budgetBytes) {
      this.kept.set(key, passes);
      this.bytes += bytes;
    }
    return passes;
  }
}
