import type * as tf from '@tensorflow/tfjs';
import { formatBytes, KgError, type Random } from 'keplm/core';
import { Gradient } from './gradient';
import { sizeOf } from './host-tensor';
import { Mirrored } from './mirrored';
import { activePass } from './pass';
import { MAX_HEAP_BYTES, reserve, withSlack, type Region, type UpdateKernels } from './simd/heap';

export interface ParameterOptions {
  /** Whether weight decay applies. By default it does for matrices, and not for biases and gains. */
  decays?: boolean;
  /** Multiplies the learning rate, for a new table beside a pretrained encoder. */
  rateScale?: number;
}

/** The values themselves, up to three gradient buffers, a spare row, and two of optimiser state. */
const MAX_BUFFERS = 7;

/** A named array of trainable values. Tie two uses by handing both the same object. */
export class Parameter {
  readonly mirror: Mirrored;
  readonly gradient = new Gradient(this);
  readonly decays: boolean;
  rateScale: number;
  /** No gradient is computed for a frozen parameter. Set it before the first step, which compiles it in. */
  frozen = false;
  private readonly region: Region;
  private readonly buffers = new Map<string, Float32Array>();

  constructor(
    readonly name: string,
    readonly shape: number[],
    { decays = shape.length > 1, rateScale = 1 }: ParameterOptions = {},
  ) {
    this.decays = decays;
    this.rateScale = rateScale;
    this.region = reserve(Math.min(MAX_HEAP_BYTES, MAX_BUFFERS * withSlack(4 * sizeOf(shape))));
    this.mirror = new Mirrored(name, this.buffer('data', this.size), shape);
  }

  /**
   * The values, to read or write. Asking for them tells a device that its copy may be out of date, so ask afresh for a
   * write that follows a run, rather than keeping the array.
   */
  get data(): Float32Array {
    return this.mirror.forWriting();
  }

  get size(): number {
    return sizeOf(this.shape);
  }

  /** Values in one row. */
  get width(): number {
    return sizeOf(this.shape.slice(1));
  }

  /** SIMD kernels that can reach this parameter's buffers. */
  get kernels(): UpdateKernels {
    return this.region.kernels;
  }

  /** The whole parameter, inside a program. */
  read(): tf.Tensor {
    return activePass().read(this);
  }

  /** `[...ids.shape, width]`. Only these rows get a gradient and an update, so a step's cost ignores the table's size. */
  rows(ids: tf.Tensor): tf.Tensor {
    return activePass().rows(this, ids);
  }

  fillNormal(random: Random, deviation: number): this {
    const { data } = this;
    for (let i = 0; i < data.length; i++) data[i] = deviation * random.normal();
    return this;
  }

  fillUniform(random: Random, bound: number): this {
    const { data } = this;
    for (let i = 0; i < data.length; i++) data[i] = bound * (2 * random.next() - 1);
    return this;
  }

  isFinite(): boolean {
    return Number.isFinite(this.kernels.sumSquares(this.data.byteOffset, this.data.byteLength));
  }

  /** An array beside the values, made on first use and the same on every later one. */
  buffer(role: string, length: number): Float32Array {
    const existing = this.buffers.get(role);
    if (existing) return existing;
    const { region } = this;
    if (region.start + withSlack(4 * length) > region.end) {
      throw new KgError(
        'KG_LIMIT',
        `The table "${this.name}" (${this.shape.join(' × ')}) and its training state need ${formatBytes(region.start + 4 * length)}, and one table is limited to ${formatBytes(MAX_HEAP_BYTES)}`,
        'Lower --dim, or train with sampled negatives and --optimizer row-adagrad',
      );
    }
    const buffer = new Float32Array(region.buffer, region.start, length);
    region.start += withSlack(4 * length);
    this.buffers.set(role, buffer);
    return buffer;
  }
}
