import type { Reporter } from 'keplm/core';
import type { InferenceSession, Tensor } from 'onnxruntime-common';

export interface Runtime {
  description: string;
  native: boolean;
  Tensor: typeof Tensor;
  createSession(model: Uint8Array): Promise<InferenceSession>;
}

export type NativeRuntime = Pick<typeof import('onnxruntime-common'), 'InferenceSession' | 'Tensor'>;

export const SESSION_OPTIONS: InferenceSession.SessionOptions = {
  // The tracer has already simplified the graph; constant folding would only write out its broadcasts.
  graphOptimizationLevel: 'disabled',
  logSeverityLevel: 3,
};

export async function loadNativeRuntime(): Promise<NativeRuntime> {
  // Official builds report usage to their maker unless this is set before the library loads.
  process.env.ORT_DISABLE_TELEMETRY ??= '1';
  return import('onnxruntime-node');
}

/** Loads ONNX Runtime: the native build, or where there is none for this machine, the WebAssembly one. */
export async function loadRuntime(threads: number, reporter: Reporter): Promise<Runtime> {
  let native = true;
  const ort = await loadNativeRuntime().catch(async () => {
    native = false;
    reporter.message(
      'onnxruntime-node did not load, so the several times slower onnxruntime-web stands in. ' +
        'To get it: ONNXRUNTIME_NODE_INSTALL=skip npm install onnxruntime-node',
    );
    const web = await import('onnxruntime-web');
    web.env.wasm.numThreads = 1;
    return web;
  });
  const options: InferenceSession.SessionOptions = {
    ...SESSION_OPTIONS,
    intraOpNumThreads: threads,
    // A pattern is one block for each shape, beside the memory that the shape's first run has already taken.
    enableMemPattern: false,
    // Each session has its own threads, and those left spinning would take cores from whatever runs next.
    extra: { session: { force_spinning_stop: '1' } },
  };
  return {
    description: native ? `ONNX Runtime, ${threads} thread${threads === 1 ? '' : 's'}` : 'ONNX Runtime for WebAssembly',
    native,
    Tensor: ort.Tensor,
    createSession: (model) => ort.InferenceSession.create(model, options),
  };
}
