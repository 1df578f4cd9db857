import type { InferenceSession, Tensor } from 'onnxruntime-common';
import { KgError } from 'keplm/core';
import { hostTensor, type Feeds, type HostData, type HostTensor } from '../host-tensor';
import { encodeModel } from '../onnx/encode';
import { resultValues, withOwnNodes } from '../onnx/executable';
import { loadNativeRuntime, SESSION_OPTIONS, type NativeRuntime } from '../onnx/runtime';
import type { Stage } from '../onnx/stages';
import type { LossWeights, ModelFunction, PassResult } from '../pass';
import { ShapeCache, signatureOf } from '../shape-cache';
import { nodesBehind, type Value } from '../trace/graph';
import { trace, type Trace } from '../trace/tracer';
import { hostTensorOf, isOnHost, type Accelerator, type Copies, type PassRunner } from './accelerator';
import type { Computation } from './update-rules';
import { lowerForWebGpu } from './webgpu-lowering';

/** A few for each distinct shape of parameter. They are small, and hold no buffers between runs. */
const MAX_COMPUTATIONS = 256;

const COPY: Computation = { name: 'copy', apply: (x) => [x] };

/** Float32 values in a GPU buffer. */
class GpuArray {
  constructor(readonly tensor: Tensor) {}

  get shape(): number[] {
    return [...this.tensor.dims];
  }

  dispose(): void {
    this.tensor.dispose();
  }
}

type Operand = GpuArray | HostTensor;

/** A recorded graph on the WebGPU provider. */
class GpuGraph {
  private constructor(
    readonly inputs: Value[],
    readonly result: PassResult<Value>,
    private readonly stage: Stage,
    private readonly ort: NativeRuntime,
    private readonly session: InferenceSession,
  ) {}

  /** Whole and row gradients stay on the GPU, and so do the outputs if `keepOutputs`. */
  static async load(recorded: Trace, keepOutputs: boolean, ort: NativeRuntime): Promise<GpuGraph> {
    const result = withOwnNodes(recorded);
    const outputs = resultValues(result);
    lowerForWebGpu(outputs);
    const nodes = nodesBehind(outputs);
    const used = new Set(nodes.flatMap(({ inputs }) => inputs));
    const stage: Stage = { nodes, inputs: recorded.inputs.filter((input) => used.has(input)), outputs };
    const kept = new Set(keepOutputs ? stage.outputs : result.gradients.map(({ values }) => values));
    const session = await ort.InferenceSession.create(encodeModel(stage), {
      ...SESSION_OPTIONS,
      executionProviders: ['webgpu'],
      preferredOutputLocation: Object.fromEntries(
        stage.outputs.map((value, index) => [`out${index}`, kept.has(value) ? 'gpu-buffer' : 'cpu']),
      ),
    });
    return new GpuGraph(recorded.inputs, result, stage, ort, session);
  }

  /** Takes an operand for each of `inputs`. */
  async run(operands: Operand[]): Promise<(value: Value) => Tensor> {
    const { inputs, stage, ort } = this;
    const feeds = stage.inputs.map((value, index) => {
      const operand = operands[inputs.indexOf(value)];
      return [
        `in${index}`,
        isOnHost(operand) ? new ort.Tensor(value.dtype, operand.data, value.shape) : operand.tensor,
      ];
    });
    const outputs = await this.session.run(Object.fromEntries(feeds));
    return (value) => outputs[`out${stage.outputs.indexOf(value)}`];
  }

  dispose(): Promise<void> {
    return this.session.release();
  }
}

/** Runs compiled graphs on ONNX Runtime's WebGPU provider: Vulkan, Metal or Direct3D. */
export class WebGpu implements Accelerator<GpuArray> {
  readonly description = 'webgpu (ONNX Runtime)';
  readonly callsHost = false;
  private readonly computations = new ShapeCache<GpuGraph>((graph) => graph.dispose(), MAX_COMPUTATIONS);
  private readonly live = new Set([this.computations]);

  private constructor(private readonly ort: NativeRuntime) {}

  static async open(): Promise<WebGpu> {
    const ort = await loadNativeRuntime().catch((cause: unknown) => {
      const remedy = 'Run: ONNXRUNTIME_NODE_INSTALL=skip npm install onnxruntime-node';
      throw new KgError('KG_UNSUPPORTED', 'WebGPU needs onnxruntime-node, which did not load', remedy, { cause });
    });
    const webGpu = new WebGpu(ort);
    try {
      (await webGpu.upload(hostTensor(Float32Array.of(0)))).dispose();
    } catch (cause) {
      const remedy = "Install your card's driver, which on Linux means its Vulkan driver and libvulkan1";
      throw new KgError('KG_UNSUPPORTED', 'WebGPU found no usable graphics adapter', remedy, { cause });
    }
    return webGpu;
  }

  async upload(tensor: HostTensor): Promise<GpuArray> {
    return (await this.compute(COPY, [tensor]))[0];
  }

  async download(array: GpuArray): Promise<HostData> {
    return (await this.evaluate(COPY, [array], false))[0].data as HostData;
  }

  async compute(computation: Computation, inputs: Operand[]): Promise<GpuArray[]> {
    return (await this.evaluate(computation, inputs, true)).map((tensor) => new GpuArray(tensor));
  }

  createRunner<Inputs extends Feeds>(
    model: ModelFunction<Inputs>,
    weights: LossWeights | undefined,
    copies: Copies<GpuArray>,
  ): PassRunner<Inputs, GpuArray> {
    const cache = new ShapeCache<GpuGraph>((graph) => graph.dispose());
    return {
      run: async (feeds, context) => {
        this.live.add(cache);
        const graph = await cache.get(signatureOf(feeds), () =>
          GpuGraph.load(trace(model, feeds, weights, { forGpu: true }), false, this.ort),
        );
        const operands: Operand[] = [];
        for (const { mirror, read, shape } of graph.inputs) {
          if (mirror)
            operands.push(copies.find(mirror) ?? copies.keep(mirror, await this.upload(hostTensorOf(mirror))));
          else operands.push(hostTensor(read!(context), shape));
        }
        const tensorOf = await graph.run(operands);
        const { outputs, gradients } = graph.result;
        return {
          outputs: Object.fromEntries(
            Object.entries(outputs).map(([name, value]) => [name, tensorOf(value).data as HostData]),
          ),
          gradients: gradients.map(({ parameter, ids, values }) => ({
            parameter,
            ids: ids && (tensorOf(ids).data as Int32Array),
            values: new GpuArray(tensorOf(values)),
          })),
        };
      },
      dispose: () => cache.dispose(),
    };
  }

  async dispose(): Promise<void> {
    for (const cache of this.live) await cache.dispose();
  }

  private async evaluate({ name, apply }: Computation, inputs: Operand[], keepOutputs: boolean): Promise<Tensor[]> {
    // Recording looks only at a feed's type and shape.
    const feeds = inputs.map((input) => (isOnHost(input) ? input : hostTensor(new Float32Array(), input.shape)));
    const model: ModelFunction<HostTensor[]> = (tensors) => Object.fromEntries(apply(...tensors).entries());
    const graph = await this.computations.get(`${name} ${keepOutputs} ${signatureOf(feeds)}`, () =>
      GpuGraph.load(trace(model, feeds, undefined, { forGpu: true }), keepOutputs, this.ort),
    );
    return Object.values(graph.result.outputs).map(await graph.run(inputs));
  }
}
