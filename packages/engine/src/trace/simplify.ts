// Emitters that avoid work. ONNX Runtime gives every element-wise operator its own pass over memory, and TF.js's
// gradients are full of broadcasts and of products with constants.
import { backend_util, util } from '@tensorflow/tfjs';
import { sizeOf } from '../host-tensor';
import { emit, integers, scalar, type Value, type ValueType } from './graph';

const beforeBroadcast = (value: Value): Value => (value.node?.op === 'Expand' ? value.node.inputs[0] : value);

/** The one number that fills `value`, if that is known while recording. */
export function uniformValue(value: Value): number | undefined {
  const { constant } = beforeBroadcast(value);
  return constant?.length === 1 ? constant[0] : undefined;
}

export function broadcast(value: Value, shape: number[]): Value {
  if (util.arraysEqual(value.shape, shape)) return value;
  if (sizeOf(value.shape) === sizeOf(shape)) return reshape(value, shape);
  return emit('Expand', [beforeBroadcast(value), integers(shape)], shape);
}

export function reshape(value: Value, shape: number[]): Value {
  if (util.arraysEqual(value.shape, shape)) return value;
  if (value.constant) return { ...value, shape };
  const uniform = uniformValue(value);
  if (uniform !== undefined) return broadcast(scalar(uniform, value.dtype), shape);
  if (value.node?.op === 'Reshape') return reshape(value.node.inputs[0], shape);
  return emit('Reshape', [value, integers(shape)], shape, { allowzero: 1 });
}

export function cast(value: Value, dtype: ValueType): Value {
  if (value.dtype === dtype) return value;
  return emit('Cast', [value], value.shape, { to: ONNX_TYPES[dtype] }, dtype);
}

/** ONNX's numbers for element types. */
export const ONNX_TYPES: Record<ValueType, number> = { float32: 1, int32: 6, int64: 7, bool: 9 };

/** Splits off a constant factor, which a matrix product can apply for nothing. */
export function withoutFactor(value: Value): [Value, number] {
  const factor = value.node?.op === 'Mul' ? uniformValue(value.node.inputs[1]) : undefined;
  return factor === undefined ? [value, 1] : [value.node!.inputs[0], factor];
}

export function scale(value: Value, factor: number): Value {
  const uniform = uniformValue(value);
  if (uniform !== undefined) return broadcast(scalar(uniform * factor), value.shape);
  const [base, earlier] = withoutFactor(beforeBroadcast(value));
  return broadcast(
    earlier * factor === 1 ? base : emit('Mul', [base, scalar(earlier * factor)], base.shape),
    value.shape,
  );
}

function simplified(op: string, a: Value, b: Value): Value | undefined {
  const [left, right] = [uniformValue(a), uniformValue(b)];
  if (op === 'Mul' && right !== undefined) return scale(a, right);
  if (op === 'Mul' && left !== undefined) return scale(b, left);
  if (op === 'Div' && right !== undefined) return scale(a, 1 / right);
  if ((op === 'Add' || op === 'Sub') && right === 0) return a;
  if (op === 'Add' && left === 0) return b;
  if (op === 'Add' && left !== undefined && right !== undefined) return scalar(left + right);
  if (op === 'Add' && withoutFactor(b)[1] === -1) return binary('Sub', a, withoutFactor(b)[0]);
  if (op === 'Add' && a === b) return scale(a, 2);
  return undefined;
}

/** Works on the operands as they were before any broadcast, and broadcasts the result only if something needs it. */
export function binary(op: string, a: Value, b: Value, dtype = a.dtype): Value {
  const [left, right] = [beforeBroadcast(a), beforeBroadcast(b)];
  const shapeOf = (x: Value, y: Value): number[] => backend_util.assertAndGetBroadcastShape(x.shape, y.shape);
  const result =
    (dtype === 'float32' && simplified(op, left, right)) || emit(op, [left, right], shapeOf(left, right), {}, dtype);
  return broadcast(result, shapeOf(a, b));
}

export function matMul(a: Value, b: Value, transposeA: boolean, transposeB: boolean): Value {
  const [[left, leftFactor], [right, rightFactor]] = [withoutFactor(a), withoutFactor(b)];
  const batch = backend_util.assertAndGetBroadcastShape(a.shape.slice(0, -2), b.shape.slice(0, -2));
  const shape = [...batch, a.shape.at(transposeA ? -1 : -2)!, b.shape.at(transposeB ? -2 : -1)!];
  const attributes = { transA: +transposeA, transB: +transposeB, alpha: { float: leftFactor * rightFactor } };
  return emit(batch.length === 0 ? 'Gemm' : 'com.microsoft.FusedMatMul', [left, right], shape, attributes);
}
