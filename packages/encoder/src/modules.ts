import type * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { layerNorm, linear, Parameter, type ParameterOptions } from 'keplm/engine';

export interface Module {
  readonly parameters: readonly Parameter[];
}

export const parametersOf = (...modules: (Module | undefined)[]): Parameter[] =>
  modules.flatMap((module) => module?.parameters ?? []);

export class Linear implements Module {
  readonly parameters: readonly [weight: Parameter, bias: Parameter];

  constructor(name: string, inputs: number, outputs: number, options?: ParameterOptions) {
    this.parameters = [
      new Parameter(`${name}.weight`, [outputs, inputs], options),
      new Parameter(`${name}.bias`, [outputs], options),
    ];
  }

  /** [rows, inputs] to [rows, outputs]. */
  apply(x: tf.Tensor): tf.Tensor {
    const [weight, bias] = this.parameters;
    return linear(x, weight.read(), bias.read());
  }
}

export class LayerNorm implements Module {
  readonly parameters: readonly [gain: Parameter, bias: Parameter];

  constructor(
    owner: string,
    width: number,
    private readonly epsilon: number,
  ) {
    this.parameters = [
      new Parameter(`${owner}.LayerNorm.weight`, [width]),
      new Parameter(`${owner}.LayerNorm.bias`, [width]),
    ];
    this.parameters[0].data.fill(1);
  }

  apply(x: tf.Tensor): tf.Tensor {
    const [gain, bias] = this.parameters;
    return layerNorm(x, gain.read(), bias.read(), this.epsilon);
  }
}

/** BERT's start for new modules: small random matrices, with gains left at 1 and biases at 0. */
export function randomize({ parameters }: Module, random: Random): void {
  for (const parameter of parameters) if (parameter.shape.length > 1) parameter.fillNormal(random, 0.02);
}
