// The WebGPU provider hands an operator that it lacks to the CPU, at the cost of a copy each way.
import { emit, nodesBehind, scalar, type GraphNode, type Value } from '../trace/graph';
import { binary, cast, scale } from '../trace/simplify';

function swapLastAxes(x: Value): Value {
  const axes = x.shape.map((_, axis) => axis);
  const perm = [...axes.slice(0, -2), ...axes.slice(-2).reverse()];
  const shape = perm.map((axis) => x.shape[axis]);
  return emit('Transpose', [x], shape, { perm });
}

/** The same result from operators that it has. */
const LOWERINGS: Record<string, (node: GraphNode) => Value> = {
  'com.microsoft.FusedMatMul': ({ inputs: [a, b], outputs: [{ shape }], attributes: { transA, transB, alpha } }) =>
    scale(
      emit('MatMul', [transA ? swapLastAxes(a) : a, transB ? swapLastAxes(b) : b], shape),
      (alpha as { float: number }).float,
    ),
  Sign: ({ inputs: [x] }) => {
    const [above, below] = ['Greater', 'Less'].map((op) => cast(binary(op, x, scalar(0, x.dtype), 'bool'), x.dtype));
    return binary('Sub', above, below);
  },
};

/** Rewrites, in place, the graph behind `results`. ONNX Runtime sorts a model's nodes itself. */
export function lowerForWebGpu(results: Value[]): void {
  for (const node of nodesBehind(results)) {
    const lowered = LOWERINGS[node.op as string]?.(node).node;
    if (lowered) Object.assign(node, { op: lowered.op, inputs: lowered.inputs, attributes: lowered.attributes });
  }
}
