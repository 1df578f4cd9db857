import type { InferenceSession, Tensor } from 'onnxruntime-common';
import type { HostData } from '../host-tensor';
import type { Value } from '../trace/graph';
import { constantsOf, EMPTY_SEQUENCE, encodeModel } from './encode';
import type { Runtime } from './runtime';
import type { Stage } from './stages';

const SEQUENCE_REFUSED = /Non tensor type is temporarily not supported/;

/** With its constants as inputs, a stage differs from the same one traced for other shapes only in what it is fed. */
export const withConstantsFed = (stage: Stage): Stage => ({
  ...stage,
  inputs: [...stage.inputs, ...constantsOf(stage.nodes)],
});

export const modelOf = (stage: Stage, { native }: Runtime): Uint8Array =>
  encodeModel(stage, { leadWithSequence: native, anyShape: true });

/**
 * One stage loaded into ONNX Runtime, writing its outputs into arrays that we own.
 *
 * After writing them, the Node binding copies each into a new array, for which we have no use. That costs a fifth of
 * a step and makes garbage the size of all gradients. The binding cannot return a sequence, so the model's first
 * output is an empty one: the binding gives up there, with the run complete and nothing copied. Should a later
 * binding learn sequences, the results stay right and only the copies return.
 */
export class Session {
  private constructor(
    private readonly runtime: Runtime,
    private readonly session: InferenceSession,
  ) {}

  static async load(stage: Stage, runtime: Runtime): Promise<Session> {
    return new Session(runtime, await runtime.createSession(modelOf(stage, runtime)));
  }

  /** Runs any stage that has the same model. */
  async run(stage: Stage, arrayOf: (value: Value) => HostData): Promise<void> {
    const { runtime } = this;
    const bind = (prefix: string, values: Value[]): Record<string, Tensor> => {
      const tensors: Record<string, Tensor> = {};
      values.forEach((value, index) => {
        tensors[`${prefix}${index}`] = new runtime.Tensor(value.dtype, arrayOf(value), value.shape);
      });
      return tensors;
    };
    if (!runtime.native) {
      const results = await this.session.run(bind('in', stage.inputs));
      return stage.outputs.forEach((value, index) => arrayOf(value).set(results[`out${index}`].data as HostData));
    }
    try {
      await this.session.run(bind('in', stage.inputs), { ...bind('out', stage.outputs), [EMPTY_SEQUENCE]: null });
    } catch (error) {
      if (!SEQUENCE_REFUSED.test((error as Error).message)) throw error;
    }
  }

  release(): Promise<void> {
    return this.session.release();
  }
}
