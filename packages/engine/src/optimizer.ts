import { Mirrored } from './mirrored';
import type { Parameter } from './parameter';

export const OPTIMIZERS = ['adagrad', 'row-adagrad', 'adam'] as const;

export interface OptimizerSettings {
  /** `row-adagrad` keeps one accumulator for each row. `adam` with a weight decay is AdamW. */
  kind: (typeof OPTIMIZERS)[number];
  weightDecay?: number;
  betas?: [number, number];
  epsilon?: number;
  /** Scales all gradients down together when their joint norm exceeds this. */
  clipNorm?: number;
}

/** The numbers of one update of one parameter. */
export interface Coefficients {
  /** Multiplies the gradient. */
  scale: number;
  /** Adam's two bias corrections are folded into these two. */
  rate: number;
  epsilon: number;
  /** The shares of the latest gradient and of its square in Adam's averages. */
  gain1: number;
  gain2: number;
  /** What weight decay leaves of a value. */
  keep: number;
}

/** The state that an optimiser keeps for a parameter of this shape, in values. */
export function optimizerStateSizes(kind: OptimizerSettings['kind'], rows: number, width: number): number[] {
  return { adagrad: [rows * width], 'row-adagrad': [rows], adam: [rows * width, rows * width] }[kind];
}

/** Applies the gradients that training programs have added up. Rows with no gradient are left alone, state and all. */
export class Optimizer {
  readonly parameters: readonly Parameter[];
  private readonly slots = new Map<Parameter, Mirrored[]>();

  constructor(
    parameters: readonly Parameter[],
    readonly settings: OptimizerSettings,
  ) {
    this.parameters = [...new Set(parameters)].filter(({ frozen }) => !frozen);
    for (const parameter of this.parameters) {
      // Optimisers of one parameter share their buffers, so a device must have given back an earlier one's state.
      const { length: size } = parameter.mirror.forReading();
      parameter.gradient.clear();
      const slots = optimizerStateSizes(settings.kind, parameter.shape[0] ?? 1, parameter.width).map(
        (length, index) => {
          const buffer = parameter.buffer(length === size ? `state${index}` : 'rowState', length);
          return new Mirrored(`${parameter.name}/${index}`, buffer.fill(0), [length]);
        },
      );
      this.slots.set(parameter, slots);
    }
  }

  /** Live views by name: a checkpoint writes them out and reads back into them. */
  get state(): Map<string, Float32Array> {
    return new Map([...this.slots.values()].flat().map((slot) => [slot.name, slot.forWriting()]));
  }

  stateOf(parameter: Parameter): Mirrored[] {
    return this.slots.get(parameter)!;
  }

  /**
   * Makes update number `step` (counted from 1) from the gradients times `scale`, then clears them. It works in
   * ordinary memory; `Device.update` works on any device.
   */
  update(step: number, rate: number, scale = 1): void {
    if (this.settings.clipNorm) scale = this.clipped(scale, this.gradientNorm());
    for (const parameter of this.parameters) {
      parameter.gradient.forEachRun(this.rule(parameter, this.coefficients(parameter, step, rate, scale)));
      parameter.gradient.clear();
    }
  }

  /** Lowers `scale` as far as clipping needs, for gradients of this joint norm. */
  clipped(scale: number, norm: number): number {
    return scale * Math.min(1, this.settings.clipNorm! / (scale * norm + 1e-6));
  }

  coefficients(parameter: Parameter, step: number, baseRate: number, scale: number): Coefficients {
    const { kind, weightDecay = 0, betas = [0.9, 0.999], epsilon = kind === 'adam' ? 1e-8 : 1e-10 } = this.settings;
    const rate = baseRate * parameter.rateScale;
    if (kind !== 'adam') return { scale, rate, epsilon, gain1: 0, gain2: 0, keep: 1 };
    const spread = Math.sqrt(1 - betas[1] ** step);
    return {
      scale,
      rate: (rate * spread) / (1 - betas[0] ** step),
      epsilon: epsilon * spread,
      gain1: 1 - betas[0],
      gain2: 1 - betas[1],
      keep: parameter.decays ? 1 - rate * weightDecay : 1,
    };
  }

  private gradientNorm(): number {
    let sum = 0;
    for (const { gradient, kernels, width } of this.parameters) {
      gradient.forEachRun((_, count, address) => (sum += kernels.sumSquares(address, 4 * count * width)));
    }
    return Math.sqrt(sum);
  }

  private rule(
    parameter: Parameter,
    { scale, rate, epsilon, gain1, gain2, keep }: Coefficients,
  ): (row: number, count: number, gradient: number) => void {
    const { kernels, mirror } = parameter;
    const line = 4 * parameter.width;
    const [values, first, second] = [mirror, ...this.stateOf(parameter)].map((each) => each.forWriting().byteOffset);
    switch (this.settings.kind) {
      case 'adagrad':
        return (row, count, gradient) =>
          kernels.adagrad(values + row * line, gradient, first + row * line, count * line, scale, rate, epsilon);
      case 'row-adagrad':
        return (firstRow, count, gradient) => {
          for (let row = firstRow; row < firstRow + count; row++, gradient += line) {
            kernels.rowAdagrad(values + row * line, gradient, first + 4 * row, line, scale, rate, epsilon);
          }
        };
      case 'adam':
        return (row, count, gradient) => {
          const [at, bytes] = [row * line, count * line];
          kernels.adam(values + at, gradient, first + at, second + at, bytes, scale, rate, epsilon, gain1, gain2, keep);
        };
    }
  }
}
