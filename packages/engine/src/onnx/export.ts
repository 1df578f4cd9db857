// A trace has fixed shapes. Tracing again with one axis doubled shows which numbers in it depend on that axis, and to
// what power, so the exported graph can compute them from its input.
import type * as tf from '@tensorflow/tfjs';
import { hostTensor } from '../host-tensor';
import { emit, integers, nodesBehind, scalar, type GraphNode, type Value } from '../trace/graph';
import { ONNX_TYPES } from '../trace/simplify';
import { trace } from '../trace/tracer';
import { encodeModel, type Port } from './encode';

const AXES = ['batch', 'length'];
/** Above 1, which the tracer would simplify away, and unlike each other. */
const TRIAL_SHAPE = [3, 5];

type Model<Input extends string> = (inputs: Record<Input, tf.Tensor>) => Record<string, tf.Tensor>;

function record<Input extends string>(model: Model<Input>, names: readonly Input[], shape: number[]) {
  const feeds = Object.fromEntries(names.map((name) => [name, hostTensor(new Int32Array(shape[0] * shape[1]), shape)]));
  const { inputs, outputs } = trace((tensors) => model(tensors as Record<Input, tf.Tensor>), feeds);
  return { inputs, outputs, nodes: nodesBehind(Object.values(outputs)) };
}

/** The power of each axis in `size`, from what it becomes when that axis is doubled. */
function powersOf(size: number, doubled: number[]): number[] {
  const powers = doubled.map((other) => (other === size ? 0 : Math.log2(other / size)));
  if (!powers.every((power) => Number.isInteger(power) && power >= 0))
    throw new Error('A number in the graph is not a product of the batch size and the length');
  return powers;
}

/** The values of `constant` for any input, given the input's `lengths`, each int64 [1]. */
function variable(constant: Value, doubled: Value[], lengths: Value[]): Value {
  const sizes = Array.from(constant.constant!);
  const powers = sizes.map((size, at) =>
    powersOf(
      size,
      doubled.map((other) => other.constant![at]),
    ),
  );
  if (!powers.flat().some(Boolean)) return constant;
  if (constant.dtype !== 'int64') throw new Error('Only shapes may depend on the batch size and the length');
  const parts = sizes.map((size, at) => {
    const axes = powers[at].flatMap((power, axis) => new Array<number>(power).fill(axis));
    const factor = axes.reduce((rest, axis) => rest / TRIAL_SHAPE[axis], size);
    return axes.reduce((product, axis) => emit('Mul', [product, lengths[axis]], [1]), integers([factor]));
  });
  return emit('Concat', parts, constant.shape, { axis: 0 });
}

/** ONNX Runtime's own product, in the standard operators that every runtime has. Only types matter in what it emits. */
function standardise(node: GraphNode): void {
  const { transA, transB, alpha } = node.attributes;
  const [left, right] = node.inputs.map((input, at) => {
    const axes = [...input.shape.keys()];
    return [transA, transB][at]
      ? emit('Transpose', [input], [], { perm: [...axes.slice(0, -2), ...axes.slice(-2).reverse()] })
      : input;
  });
  const { float: factor } = alpha as { float: number };
  const inputs = [factor === 1 ? left : emit('Mul', [left, scalar(factor)], []), right];
  Object.assign(node, { op: 'MatMul', inputs, attributes: {} });
}

/** Rewriting adds nodes ahead of older ones, so the order in which they were made no longer serves. */
function inRunningOrder(outputs: Value[]): GraphNode[] {
  const ordered = new Set<GraphNode>();
  const visit = ({ node }: Value): void => {
    if (!node || ordered.has(node)) return;
    node.inputs.forEach(visit);
    ordered.add(node);
  };
  outputs.forEach(visit);
  return [...ordered];
}

/**
 * `model` as an ONNX file that holds its parameters. Each input is int64 [batch, length] of any size, which the
 * function sees as int32.
 */
export function exportOnnx<Input extends string>(model: Model<Input>, inputNames: readonly Input[]): Uint8Array {
  const { inputs, outputs, nodes } = record(model, inputNames, TRIAL_SHAPE);
  const doubled = TRIAL_SHAPE.map((length, axis) => record(model, inputNames, TRIAL_SHAPE.with(axis, 2 * length)));
  const operatorsOf = (graph: GraphNode[]): string => graph.map(({ op }) => op).join();
  if (doubled.some((other) => operatorsOf(other.nodes) !== operatorsOf(nodes)))
    throw new Error('The function takes other steps for other shapes');

  const ports = new Map<Value, Port>();
  // The feeds come first, and the rest are parameters.
  const given = inputNames.map((name, at) => {
    const wide: Value = { shape: TRIAL_SHAPE, dtype: 'int64' };
    ports.set(wide, { name, axes: AXES });
    inputs[at].node = {
      order: 0,
      op: 'Cast',
      inputs: [wide],
      outputs: [inputs[at]],
      attributes: { to: ONNX_TYPES.int32 },
    };
    return wide;
  });
  const lengths = AXES.map((_, axis) => emit('Shape', [given[0]], [1], { start: axis, end: axis + 1 }));
  nodes.forEach((node, at) => {
    node.inputs = node.inputs.map((input, slot) =>
      input.constant
        ? variable(
            input,
            doubled.map((other) => other.nodes[at].inputs[slot]),
            lengths,
          )
        : input,
    );
    if (node.op === 'com.microsoft.FusedMatMul') standardise(node);
  });
  for (const parameter of inputs.slice(given.length)) parameter.constant = parameter.read!({ feeds: [] });
  for (const [name, output] of Object.entries(outputs)) {
    const axes = output.shape.map((size, at) => {
      const powers = powersOf(
        size,
        doubled.map((other) => other.outputs[name].shape[at]),
      );
      return powers.some(Boolean) ? AXES.filter((_, axis) => powers[axis]).join('*') : size;
    });
    ports.set(output, { name, axes });
  }
  const results = Object.values(outputs);
  return encodeModel({ nodes: inRunningOrder(results), inputs: given, outputs: results }, { ports });
}
