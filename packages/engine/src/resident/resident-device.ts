import { Device, type Runner } from '../device';
import { hostTensor, type Feeds, type HostTensor } from '../host-tensor';
import type { Mirrored } from '../mirrored';
import type { Optimizer } from '../optimizer';
import type { Parameter } from '../parameter';
import type { LossWeights, ModelFunction } from '../pass';
import { hostTensorOf, type Accelerator, type Copies, type DeviceArray } from './accelerator';
import { HeldGradient, type SummedGradient } from './held-gradient';
import { ADD_SQUARES, COEFFICIENTS, rowUpdate, wholeUpdate } from './update-rules';

const scalar = (value: number): HostTensor => hostTensor(Float32Array.of(value), []);

/**
 * A device with a memory of its own. Parameters, gradients and optimiser state go there on first use, are updated
 * there, and come back only in `sync`.
 */
export class ResidentDevice<Held extends DeviceArray> extends Device {
  readonly description: string;
  private readonly held = new Map<Mirrored, { array: Held; version: number }>();
  private readonly gradients = new Map<Parameter, HeldGradient<Held>>();
  private readonly copies: Copies<Held> = {
    find: (mirror) => {
      const copy = this.held.get(mirror);
      return copy?.version === mirror.version ? copy.array : undefined;
    },
    keep: (mirror, array) => {
      this.held.get(mirror)?.array.dispose();
      this.held.set(mirror, { array, version: mirror.version });
      return array;
    },
  };

  constructor(private readonly accelerator: Accelerator<Held>) {
    super();
    this.description = accelerator.description;
  }

  override get callsHost(): boolean {
    return this.accelerator.callsHost;
  }

  protected createRunner<Inputs extends Feeds>(model: ModelFunction<Inputs>, weights?: LossWeights): Runner<Inputs> {
    const runner = this.accelerator.createRunner(model, weights, this.copies);
    return {
      run: async (feeds, context) => {
        const { outputs, gradients } = await runner.run(feeds, context);
        for (const { parameter, ids, values } of gradients) await this.gradientOf(parameter).add(values, ids);
        return outputs;
      },
      dispose: () => runner.dispose(),
    };
  }

  override async update(optimizer: Optimizer, step: number, rate: number, scale = 1): Promise<void> {
    for (const parameter of optimizer.parameters) if (parameter.gradient.isOnHost) await this.takeBack(parameter);
    const sums = new Map<Parameter, SummedGradient<Held>>();
    for (const parameter of optimizer.parameters) {
      const gradient = this.gradients.get(parameter);
      if (gradient) sums.set(parameter, await gradient.sum());
    }
    const { kind, clipNorm } = optimizer.settings;
    if (clipNorm && sums.size > 0) scale = optimizer.clipped(scale, await this.norm([...sums.values()]));

    for (const [parameter, { values, chosen }] of sums) {
      const coefficients = optimizer.coefficients(parameter, step, rate, scale);
      const mirrors = [parameter.mirror, ...optimizer.stateOf(parameter)];
      const inputs = [...(chosen ?? []), ...COEFFICIENTS.map((name) => scalar(coefficients[name])), values];
      for (const mirror of mirrors) inputs.push(this.copies.find(mirror) ?? hostTensorOf(mirror));
      const results = await this.accelerator.compute((chosen ? rowUpdate : wholeUpdate)(kind), inputs);
      mirrors.forEach((mirror, at) => {
        mirror.fallBehind();
        this.copies.keep(mirror, results[at]);
      });
      parameter.gradient.clear();
    }
  }

  override async syncGradients(): Promise<void> {
    for (const [parameter, gradient] of this.gradients) {
      await gradient.addTo(parameter.gradient);
      parameter.gradient.releaseDevice();
    }
  }

  override async sync(): Promise<void> {
    await this.syncGradients();
    for (const [mirror, { array, version }] of this.held) {
      if (mirror.isBehind && mirror.version === version) mirror.catchUp(await this.accelerator.download(array));
      array.dispose();
      this.held.delete(mirror);
    }
  }

  async dispose(): Promise<void> {
    try {
      await this.sync();
    } finally {
      await this.accelerator.dispose();
    }
  }

  /** After a sync between a pass and its update, the gradient is in ordinary memory. */
  private async takeBack(parameter: Parameter): Promise<void> {
    const { gradient, shape } = parameter;
    await this.gradients.get(parameter)?.addTo(gradient);
    gradient.releaseDevice();
    const { reach } = gradient;
    const ids = reach === 'whole' ? undefined : reach;
    const values = hostTensor(gradient.widen([reach]), ids ? [ids.length, ...shape.slice(1)] : shape);
    await this.gradientOf(parameter).add(await this.accelerator.upload(values), ids);
  }

  private gradientOf(parameter: Parameter): HeldGradient<Held> {
    const existing = this.gradients.get(parameter);
    if (existing) return existing;
    const gradient = new HeldGradient(this.accelerator);
    parameter.gradient.holdOnDevice(() => {
      gradient.dispose();
      this.gradients.delete(parameter);
    });
    this.gradients.set(parameter, gradient);
    return gradient;
  }

  /** The total stays on the device as it grows, so that a step waits for one number only. */
  private async norm(gradients: SummedGradient<Held>[]): Promise<number> {
    let total = await this.accelerator.upload(scalar(0));
    for (const { values } of gradients) {
      const [next] = await this.accelerator.compute(ADD_SQUARES, [total, values]);
      total.dispose();
      total = next;
    }
    const [squares] = await this.accelerator.download(total);
    total.dispose();
    return Math.sqrt(squares);
  }
}
