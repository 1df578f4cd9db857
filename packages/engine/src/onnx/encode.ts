import { parse } from 'protobufjs';
import type { Attributes, GraphNode, Value, ValueType } from '../trace/graph';
import type { Stage } from './stages';
import { ONNX_TYPES } from '../trace/simplify';

/** The fields of ONNX's file format that we write. */
const MODEL = parse(`
  syntax = "proto2";
  message Model { optional int64 irVersion = 1; optional Graph graph = 7; repeated OperatorSet opsets = 8; }
  message OperatorSet { optional string domain = 1; optional int64 version = 2; }
  message Graph {
    repeated Node nodes = 1; optional string name = 2; repeated Tensor constants = 5;
    repeated Port inputs = 11; repeated Port outputs = 12; repeated Port described = 13;
  }
  message Node {
    repeated string inputs = 1; repeated string outputs = 2; optional string op = 4;
    repeated Attribute attributes = 5; optional string domain = 7;
  }
  message Attribute {
    optional string name = 1; optional float real = 2; optional int64 integer = 3; optional string text = 4;
    repeated int64 integers = 8; optional int32 type = 20;
  }
  message Tensor { repeated int64 shape = 1; optional int32 type = 2; optional string name = 8; optional bytes data = 9; }
  message Port { optional string name = 1; optional Type type = 2; }
  message Type { optional TensorType tensor = 1; optional SequenceType sequence = 4; }
  message SequenceType { optional Type element = 1; }
  message TensorType { optional int32 type = 1; optional Shape shape = 2; }
  message Shape { repeated Axis axes = 1; }
  message Axis { optional int64 length = 1; optional string name = 2; }
`).root.lookupType('Model');

const OPSETS = [
  { domain: '', version: 20 },
  { domain: 'com.microsoft', version: 1 },
];

export const ARRAY_TYPES = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array, bool: Uint8Array };

function encodeAttribute([name, value]: [string, Attributes[string]]): object {
  if (typeof value === 'number') return { name, type: 2, integer: value };
  if (typeof value === 'string') return { name, type: 3, text: value };
  return Array.isArray(value) ? { name, type: 7, integers: value } : { name, type: 1, real: value.float };
}

export function constantArray({ dtype, constant = [] }: Value): InstanceType<(typeof ARRAY_TYPES)[ValueType]> {
  return dtype === 'int64' ? BigInt64Array.from(constant, BigInt) : new ARRAY_TYPES[dtype](constant);
}

export const constantsOf = (nodes: GraphNode[]): Value[] => [
  ...new Set(nodes.flatMap(({ inputs }) => inputs.filter(({ constant }) => constant))),
];

export const EMPTY_SEQUENCE = 'nothing';

/** An input or output as its users see it. An axis with a name may have any length. */
export interface Port {
  name: string;
  axes: (number | string)[];
}

export interface ModelOptions {
  /** Puts `EMPTY_SEQUENCE` before the outputs. */
  leadWithSequence?: boolean;
  /** Leaves every length open. */
  anyShape?: boolean;
  ports?: ReadonlyMap<Value, Port>;
}

/**
 * A stage as an ONNX model, which holds the constants that are not among its inputs. Where `ports` does not name them,
 * its inputs are `in0`, `in1`, ... and its outputs `out0`, `out1`, ...
 */
export function encodeModel(
  { nodes, inputs, outputs }: Stage,
  { leadWithSequence, anyShape, ports = new Map<Value, Port>() }: ModelOptions = {},
): Uint8Array {
  const names = new Map<Value, string>([
    ...inputs.map((value, index) => [value, `in${index}`] as const),
    ...outputs.map((value, index) => [value, `out${index}`] as const),
    ...Array.from(ports, ([value, { name }]) => [value, name] as const),
  ]);
  const nameOf = (value: Value): string => names.get(value) ?? names.set(value, `v${names.size}`).get(value)!;
  // ONNX Runtime scatters in place only where it can tell that the result is as large as the table.
  const tables = new Set(nodes.flatMap(({ op, inputs }) => (anyShape && op === 'ScatterElements' ? [inputs[0]] : [])));
  const axesOf = (value: Value): object[] =>
    (ports.get(value)?.axes ?? value.shape).map((axis, at) => {
      if (anyShape) return tables.has(value) ? { name: `${nameOf(value)}_${at}` } : {};
      return typeof axis === 'string' ? { name: axis } : { length: axis };
    });
  const port = (value: Value): object => ({
    name: nameOf(value),
    type: { tensor: { type: ONNX_TYPES[value.dtype], shape: { axes: axesOf(value) } } },
  });
  const constants = constantsOf(nodes).filter((value) => !names.has(value));
  const described = [...tables].filter((value) => !names.has(value));
  const graph = {
    name: 'keplm',
    inputs: inputs.map(port),
    outputs: outputs.map(port),
    described: described.map(port),
    constants: constants.map((value) => ({
      name: nameOf(value),
      shape: value.shape,
      type: ONNX_TYPES[value.dtype],
      data: new Uint8Array(constantArray(value).buffer),
    })),
    nodes: nodes.map((node) => {
      const path = (node.op as string).split('.');
      return {
        op: path.pop(),
        domain: path.join('.'),
        inputs: node.inputs.map(nameOf),
        outputs: node.outputs.map(nameOf),
        attributes: Object.entries(node.attributes).map(encodeAttribute),
      };
    }),
  };
  if (leadWithSequence) {
    graph.nodes.push({ op: 'SequenceEmpty', domain: '', inputs: [], outputs: [EMPTY_SEQUENCE], attributes: [] });
    graph.outputs.unshift({
      name: EMPTY_SEQUENCE,
      type: { sequence: { element: { tensor: { type: ONNX_TYPES.float32 } } } },
    });
  }
  const opsets = OPSETS.filter(({ domain }) => domain === '' || graph.nodes.some((node) => node.domain === domain));
  return MODEL.encode({ irVersion: 9, opsets, graph }).finish();
}
