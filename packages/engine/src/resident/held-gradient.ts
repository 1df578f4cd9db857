import { hostTensor, type HostTensor } from '../host-tensor';
import type { Gradient } from '../gradient';
import type { Accelerator, DeviceArray } from './accelerator';
import { ADD, ADD_ROWS, SUM_ROWS } from './update-rules';

/** A gradient ready for an update. `chosen` holds the ids and their first uses, if it is for some rows only. */
export interface SummedGradient<Held> {
  values: Held;
  chosen?: HostTensor[];
}

/** For each id, the index at which it first occurs. */
function firstUsesOf(ids: Int32Array): Int32Array {
  const first = new Map<number, number>();
  return ids.map((id, at) => first.get(id) ?? (first.set(id, at), at));
}

/** `Gradient`'s counterpart in an accelerator's memory: what the passes since the last update gave one parameter. */
export class HeldGradient<Held extends DeviceArray> {
  private whole?: Held;
  private parts: { ids: Int32Array; values: Held }[] = [];

  constructor(private readonly accelerator: Accelerator<Held>) {}

  /** Takes `values` over. */
  async add(values: Held, ids?: Int32Array): Promise<void> {
    if (ids) return void this.parts.push({ ids, values });
    const earlier = this.whole;
    this.whole = earlier ? (await this.accelerator.compute(ADD, [earlier, values]))[0] : values;
    if (earlier) for (const array of [earlier, values]) array.dispose();
  }

  /** The result lasts until `dispose`, which is all that may follow. */
  async sum(): Promise<SummedGradient<Held>> {
    const { accelerator, whole, parts } = this;
    if (parts.length === 0) return { values: whole! };
    const ids = hostTensor(new Int32Array(parts.reduce((count, part) => count + part.ids.length, 0)));
    parts.reduce((start, part) => (ids.data.set(part.ids, start), start + part.ids.length), 0);
    const rows = parts.map(({ values }) => values);
    const chosen = whole ? undefined : [ids, hostTensor(firstUsesOf(ids.data))];
    const [values] = await (chosen
      ? accelerator.compute(SUM_ROWS, [chosen[1], ...rows])
      : accelerator.compute(ADD_ROWS, [whole!, ids, ...rows]));
    this.dispose();
    this.whole = values;
    return { values, chosen };
  }

  async addTo(gradient: Gradient): Promise<void> {
    const { accelerator, whole, parts } = this;
    for (const { ids, values } of parts) gradient.addRows(ids, (await accelerator.download(values)) as Float32Array);
    if (!whole) return;
    gradient.denseTarget().set(await accelerator.download(whole));
    gradient.addDense();
  }

  dispose(): void {
    this.whole?.dispose();
    for (const { values } of this.parts) values.dispose();
    this.whole = undefined;
    this.parts = [];
  }
}
