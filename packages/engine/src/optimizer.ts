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

/** The state that an optimiser keeps for a parameter of this shape, in values. */
export function optimizerStateSizes(kind: OptimizerSettings['kind'], rows: number, width: number): number[] {
  return { adagrad: [rows * width], 'row-adagrad': [rows], adam: [rows * width, rows * width] }[kind];
}

/** Applies the gradients that training programs have added up. Rows with no gradient are left alone, state and all. */
export class Optimizer {
  private readonly parameters: Parameter[];
  private readonly slots: Float32Array[][];

  constructor(
    parameters: readonly Parameter[],
    private readonly settings: OptimizerSettings,
  ) {
    this.parameters = [...new Set(parameters)].filter(({ frozen }) => !frozen);
    this.slots = this.parameters.map((parameter) => {
      parameter.gradient.clear();
      return optimizerStateSizes(settings.kind, parameter.shape[0] ?? 1, parameter.width).map((length, index) =>
        parameter.buffer(length === parameter.data.length ? `state${index}` : 'rowState', length).fill(0),
      );
    });
  }

  /** Live views by name: a checkpoint writes them out and reads back into them. */
  get state(): Map<string, Float32Array> {
    return new Map(
      this.parameters.flatMap(({ name }, at) => this.slots[at].map((slot, index) => [`${name}/${index}`, slot])),
    );
  }

  /** Makes update number `step` (counted from 1) from the gradients times `scale`, then clears them. */
  update(step: number, rate: number, scale = 1): void {
    const { clipNorm } = this.settings;
    if (clipNorm) scale *= Math.min(1, clipNorm / (scale * this.gradientNorm() + 1e-6));
    this.parameters.forEach((parameter, at) => {
      parameter.gradient.forEachRun(this.rule(parameter, this.slots[at], step, rate * parameter.rateScale, scale));
      parameter.gradient.clear();
    });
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
    slots: Float32Array[],
    step: number,
    rate: number,
    scale: number,
  ): (row: number, count: number, gradient: number) => void {
    const { kind, weightDecay = 0, betas = [0.9, 0.999], epsilon = kind === 'adam' ? 1e-8 : 1e-10 } = this.settings;
    const { kernels } = parameter;
    const line = 4 * parameter.width;
    const [values, first, second] = [parameter.data, ...slots].map(({ byteOffset }) => byteOffset);
    switch (kind) {
      case 'adagrad':
        return (row, count, gradient) =>
          kernels.adagrad(values + row * line, gradient, first + row * line, count * line, scale, rate, epsilon);
      case 'row-adagrad':
        return (firstRow, count, gradient) => {
          for (let row = firstRow; row < firstRow + count; row++, gradient += line) {
            kernels.rowAdagrad(values + row * line, gradient, first + 4 * row, line, scale, rate, epsilon);
          }
        };
      case 'adam': {
        const spread = Math.sqrt(1 - betas[1] ** step);
        const corrected = (rate * spread) / (1 - betas[0] ** step);
        const keep = parameter.decays ? 1 - rate * weightDecay : 1;
        return (row, count, gradient) => {
          const at = row * line;
          kernels.adam(
            values + at,
            gradient,
            first + at,
            second + at,
            count * line,
            scale,
            corrected,
            epsilon * spread,
            1 - betas[0],
            1 - betas[1],
            keep,
          );
        };
      }
    }
  }
}
