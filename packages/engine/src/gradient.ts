import { KgError } from 'keplm/core';
import { stillOnDevice } from './mirrored';
import type { Parameter } from './parameter';

/** The most values of one table that a step may touch by row. */
const MAX_ROW_VALUES = 2 ** 26;

/** Which rows a gradient has. */
export type Reach = 'whole' | Int32Array;

/** What the passes since the last update have added up for one parameter: a whole array, some rows, or both. */
export class Gradient {
  private hasDense = false;
  private readonly touched: number[] = [];
  /** For each row, one more than its place in `touched`; 0 where untouched. */
  private places?: Int32Array;
  /** Frees the part that a device holds in its own memory. */
  private freeHeld?: () => void;

  constructor(private readonly parameter: Parameter) {}

  private get dense(): Float32Array {
    return this.parameter.buffer('gradient', this.parameter.size);
  }

  private get compact(): Float32Array {
    return this.parameter.buffer('rowGradient', Math.min(this.parameter.size, MAX_ROW_VALUES));
  }

  /** Whether ordinary memory holds any of it. */
  get isOnHost(): boolean {
    return this.hasDense || this.touched.length > 0;
  }

  /** Until `releaseDevice` or `clear`, which call `free`, the gradient cannot be read here. */
  holdOnDevice(free: () => void): void {
    if (this.freeHeld) throw stillOnDevice(`The gradient of "${this.parameter.name}"`);
    this.freeHeld = free;
  }

  releaseDevice(): void {
    this.freeHeld?.();
    this.freeHeld = undefined;
  }

  /** Where a device writes the next whole gradient, before it calls `addDense`. */
  denseTarget(): Float32Array {
    return this.hasDense ? this.parameter.buffer('laterGradient', this.parameter.size) : this.dense;
  }

  addDense(): void {
    const { byteOffset, byteLength } = this.denseTarget();
    if (this.hasDense) this.parameter.kernels.addInto(this.dense.byteOffset, byteOffset, byteLength);
    this.hasDense = true;
  }

  /** `values`: [ids, width]. An id may repeat. */
  addRows(ids: Int32Array, values: Float32Array): void {
    const { parameter, compact, touched } = this;
    const { width, kernels } = parameter;
    const places = (this.places ??= new Int32Array(parameter.shape[0]));
    const spare = parameter.buffer('spareRow', width);
    for (let index = 0; index < ids.length; index++) {
      const row = values.subarray(index * width, (index + 1) * width);
      const place = places[ids[index]];
      if (place > 0) {
        spare.set(row);
        kernels.addInto(compact.byteOffset + 4 * (place - 1) * width, spare.byteOffset, 4 * width);
      } else if ((touched.length + 1) * width <= compact.length) {
        compact.set(row, touched.length * width);
        places[ids[index]] = touched.push(ids[index]);
      } else {
        throw this.tooManyRows();
      }
    }
  }

  get reach(): Reach {
    if (this.freeHeld) throw stillOnDevice(`The gradient of "${this.parameter.name}"`);
    return this.hasDense ? 'whole' : Int32Array.from(this.touched);
  }

  /**
   * Adds rows of zeros until it has all of these reaches, its own among them, and returns its values to be changed in
   * place. Their order follows from `reaches` alone, so the arrays of several ranks can be added up.
   */
  widen(reaches: readonly Reach[]): Float32Array {
    const { parameter, touched } = this;
    const { width } = parameter;
    if (reaches.includes('whole')) {
      if (!this.hasDense) this.dense.fill(0);
      this.hasDense = true;
      this.forEachRun(() => undefined);
      return this.dense;
    }
    if (reaches.every(({ length }) => length === 0)) return new Float32Array();
    const { compact } = this;
    const [rows, values] = [[...touched], compact.slice(0, touched.length * width)];
    const places = (this.places ??= new Int32Array(parameter.shape[0]));
    this.clearRows();
    for (const reach of reaches as Int32Array[]) for (const row of reach) places[row] ||= touched.push(row);
    if (touched.length * width > compact.length) throw this.tooManyRows();
    compact.fill(0, 0, touched.length * width);
    rows.forEach((row, at) => compact.set(values.subarray(at * width, (at + 1) * width), (places[row] - 1) * width));
    return compact.subarray(0, touched.length * width);
  }

  /** Visits each run of rows that has a gradient, with the gradient's byte address in the parameter's heap. */
  forEachRun(visit: (firstRow: number, rowCount: number, address: number) => void): void {
    const { name, width, kernels, shape } = this.parameter;
    if (this.freeHeld) throw stillOnDevice(`The gradient of "${name}"`);
    const start = this.touched.length > 0 ? this.compact.byteOffset : 0;
    if (!this.hasDense) return this.touched.forEach((row, place) => visit(row, 1, start + 4 * place * width));
    const { byteOffset } = this.dense;
    this.touched.forEach((row, place) =>
      kernels.addInto(byteOffset + 4 * row * width, start + 4 * place * width, 4 * width),
    );
    this.clearRows();
    visit(0, shape[0] ?? 1, byteOffset);
  }

  /** A copy in the parameter's shape. */
  toArray(): Float32Array {
    const { width, data } = this.parameter;
    const whole = new Float32Array(data.length);
    this.forEachRun((row, count, address) =>
      whole.set(new Float32Array(data.buffer, address, count * width), row * width),
    );
    return whole;
  }

  clear(): void {
    this.releaseDevice();
    this.hasDense = false;
    this.clearRows();
  }

  private tooManyRows(): KgError {
    const { name, width } = this.parameter;
    const problem = `One step touches over ${Math.floor(this.compact.length / width)} rows of "${name}"`;
    return new KgError('KG_LIMIT', problem, 'Lower --batch-size or --negatives');
  }

  private clearRows(): void {
    for (const row of this.touched) this.places![row] = 0;
    this.touched.length = 0;
  }
}
