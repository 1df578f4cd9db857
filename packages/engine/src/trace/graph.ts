import type { HostData } from '../host-tensor';
import type { Mirrored } from '../mirrored';
import type { ReadInput } from '../pass';
import type { ThreadTeam } from '../simd/thread-team';

export type ValueType = 'float32' | 'int32' | 'int64' | 'bool';

/** An array in a recorded graph. It has exactly one of `node`, `constant` and `read`. */
export interface Value {
  shape: number[];
  dtype: ValueType;
  node?: GraphNode;
  constant?: ArrayLike<number>;
  read?: ReadInput;
  /** Beside `read`, where a GPU may keep a copy. */
  mirror?: Mirrored;
}

/** A number is an integer attribute of ONNX; `{ float }` is a real one. */
export type Attributes = Record<string, number | number[] | string | { float: number }>;

/** Work that ONNX Runtime has no good operator for. The graph is cut around it. */
export type HostKernel = (inputs: HostData[], outputs: HostData[], team: ThreadTeam) => void;

export interface GraphNode {
  /** Rises as nodes are made, so sorting by it puts each after its inputs. */
  order: number;
  /** An ONNX operator, prefixed with its domain if that is not the standard one. */
  op: string | HostKernel;
  inputs: Value[];
  outputs: Value[];
  attributes: Attributes;
}

let nodesMade = 0;

export function emitMany(
  op: GraphNode['op'],
  inputs: Value[],
  shapes: number[][],
  attributes: Attributes = {},
  dtype = inputs[0].dtype,
): Value[] {
  const node: GraphNode = { order: nodesMade++, op, inputs, outputs: [], attributes };
  return (node.outputs = shapes.map((shape) => ({ shape, dtype, node })));
}

export function emit(
  op: GraphNode['op'],
  inputs: Value[],
  shape: number[],
  attributes?: Attributes,
  dtype?: ValueType,
): Value {
  return emitMany(op, inputs, [shape], attributes, dtype)[0];
}

/** Shapes and axes, as ONNX takes them. */
export const integers = (values: readonly number[]): Value => ({
  shape: [values.length],
  dtype: 'int64',
  constant: values,
});

export const scalar = (value: number, dtype: ValueType = 'float32'): Value => ({ shape: [], dtype, constant: [value] });

/** The nodes that `outputs` depend on, each after its inputs. Whatever else was recorded is dropped. */
export function nodesBehind(outputs: Value[]): GraphNode[] {
  const found = new Set(outputs.flatMap(({ node }) => node ?? []));
  for (const { inputs } of found) for (const { node } of inputs) if (node) found.add(node);
  return [...found].sort((a, b) => a.order - b.order);
}
