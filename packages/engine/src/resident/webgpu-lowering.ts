// The WebGPU provider hands an operator that it lacks to the CPU, at the cost of a copy each way.
import { emit, nodesBehind, scalar, type GraphNode, type Value } from '../trace/graph';
import { binary, cast, scale } from '../trace/simplify';

function swapLastAxes(x: Value): Value {
  const axes = x.shape.map((_, axis) => axis);
  const perm = [...axes.slice(0, -2), ...axes.slice(-2).reverse()];
  const shape = perm.map((axis) => x.shape[axis]);
  return emit('Transpose', [x], shape, { perm });
}

/** Enough for float32 between -π and π. */
const SERIES_DEGREE = 19;

/**
 * sin x for `lowest` 1 and cos x for 0, from their series. WebGPU promises its own only to 2⁻¹¹, and RotatE's angles
 * would drift from those of other devices.
 */
function series(x: Value, lowest: 0 | 1): Value {
  const turns = emit('Floor', [binary('Add', binary('Mul', x, scalar(0.5 / Math.PI)), scalar(0.5))], x.shape);
  const angle = binary('Sub', x, binary('Mul', turns, scalar(2 * Math.PI)));
  const square = binary('Mul', angle, angle);
  let sum = scalar(1);
  for (let power = SERIES_DEGREE - 1 + lowest; power > lowest; power -= 2)
    sum = binary('Sub', scalar(1), binary('Mul', binary('Div', square, scalar(power * (power - 1))), sum));
  return lowest === 0 ? sum : binary('Mul', angle, sum);
}

/** The same result from operators that it has, and computes exactly enough. */
const LOWERINGS: Record<string, (node: GraphNode) => Value> = {
  'com.microsoft.FusedMatMul': ({ inputs: [a, b], outputs: [{ shape }], attributes: { transA, transB, alpha } }) =>
    scale(
      emit('MatMul', [transA ? swapLastAxes(a) : a, transB ? swapLastAxes(b) : b], shape),
      (alpha as { float: number }).float,
    ),
  Sin: ({ inputs: [x] }) => series(x, 1),
  Cos: ({ inputs: [x] }) => series(x, 0),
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
