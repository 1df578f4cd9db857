import type { Device, Program } from 'keplm/engine';
import type { BiEncoder } from './model';
import type { Packing, TextPass } from './text-passes';

/** Encodes packed texts with no gradient. */
export class PackingEncoder {
  private readonly program: Program<TextPass, 'vectors'>;

  constructor(
    private readonly model: BiEncoder,
    device: Device,
  ) {
    this.program = device.compile<TextPass, 'vectors'>((pass) => ({ vectors: model.encode(pass) }));
  }

  /** [rows, dim]: the packing's vectors, then zeros. */
  async encode(packing: Packing, rows = packing.vectors): Promise<Float32Array> {
    const { dim } = this.model;
    const all = new Float32Array(rows * dim);
    for (const pass of packing.passes) {
      const { vectors } = await this.program.run(this.model.feedsOf(packing, pass));
      all.set(vectors.subarray(0, pass.vectors * dim), packing.firstSlotOf(pass) * dim);
    }
    return all;
  }
}
