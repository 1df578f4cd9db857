import { sizeOf, type HostData } from '../host-tensor';
import type { Value } from '../trace/graph';
import { ARRAY_TYPES } from './encode';
import type { Runtime } from './runtime';
import { Session } from './session';
import { isHostStage, type Stage } from './stages';

/** The sessions and arrays that all graphs of one form share, so that many shapes take the memory of the largest. */
export class Workspace {
  private readonly buffers: ArrayBuffer[] = [];

  /** `sessions` has one for each stage but the host kernels. */
  private constructor(readonly sessions: (Session | undefined)[]) {}

  static async load(stages: Stage[], runtime: Runtime): Promise<Workspace> {
    const sessions = stages.map((stage) => (isHostStage(stage) ? undefined : Session.load(stage, runtime)));
    return new Workspace(await Promise.all(sessions));
  }

  /** Room for a value, with arbitrary content. It overlaps whatever this slot gave before. */
  array(slot: number, { dtype, shape }: Value): HostData {
    const [Type, length] = [ARRAY_TYPES[dtype], sizeOf(shape)];
    const bytes = length * Type.BYTES_PER_ELEMENT;
    if (!(this.buffers[slot]?.byteLength >= bytes)) this.buffers[slot] = new ArrayBuffer(bytes);
    return new Type(this.buffers[slot], 0, length) as HostData;
  }

  async dispose(): Promise<void> {
    for (const session of this.sessions) await session?.release();
  }
}
