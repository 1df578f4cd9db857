import * as tf from '@tensorflow/tfjs';
import { emit, emitMany, integers, scalar, type Value, type ValueType } from './graph';
import { binary, broadcast, cast, matMul, reshape, scale } from './simplify';

/** What one TF.js kernel becomes in ONNX. It computes shapes, never values. */
export type TracedKernel = (inputs: Record<string, Value>, attributes: never) => Value | Value[];

const axesOf = (x: Value, axis?: number | number[] | null): number[] =>
  tf.util.parseAxisParam(axis as number[], x.shape);
const withLength = (shape: number[], axis: number, length: number): number[] => shape.with(axis, length);

const unary =
  (op: string): TracedKernel =>
  ({ x }) =>
    emit(op, [x], x.shape);
const arithmetic =
  (op: string): TracedKernel =>
  ({ a, b }) =>
    binary(op, a, b);
const comparison =
  (op: string): TracedKernel =>
  ({ a, b }) =>
    binary(op, a, b, 'bool');
const greater = (x: Value, bound: number): Value => binary('Greater', x, scalar(bound, x.dtype), 'bool');

function reduction(op: string): TracedKernel {
  return (
    { x },
    { axis, reductionIndices, keepDims }: { axis?: number[]; reductionIndices?: number[]; keepDims: boolean },
  ) => {
    const axes = axesOf(x, axis ?? reductionIndices);
    const shape = x.shape.flatMap((length, at) => (axes.includes(at) ? (keepDims ? [1] : []) : [length]));
    if (axes.every((at) => x.shape[at] === 1)) return reshape(x, shape);
    return emit(op, [x, integers(axes)], shape, { keepdims: +keepDims });
  };
}

function concat(parts: Value[], axis: number): Value {
  const length = parts.reduce((sum, { shape }) => sum + shape[axis], 0);
  return emit('Concat', parts, withLength(parts[0].shape, axis, length), { axis });
}

function split(x: Value, sizes: number[], axis: number): Value[] {
  return emitMany(
    'Split',
    [x, integers(sizes)],
    sizes.map((size) => withLength(x.shape, axis, size)),
    { axis },
  );
}

function expandDims(x: Value, axis: number): Value {
  return reshape(x, x.shape.toSpliced(axis < 0 ? axis + x.shape.length + 1 : axis, 0, 1));
}

/** A row index for each value of `shape`, as ScatterElements wants them, from one for each row. */
export function rowTargets(ids: Value, shape: number[]): Value {
  const column = shape.map((length, axis) => (axis === 0 ? length : 1));
  return broadcast(reshape(ids, column), shape);
}

/** `x`: [...batch, choices, ...rest]; `indices`: [...batch, ...picks]. Each member of the batch picks from its own. */
function gatherInBatch(x: Value, indices: Value, batchDims: number): Value {
  const [members, choices] = [tf.util.sizeFromShape(x.shape.slice(0, batchDims)), x.shape[batchDims]];
  const rest = x.shape.slice(batchDims + 1);
  const starts: Value = {
    shape: indices.shape.map((length, axis) => (axis < batchDims ? length : 1)),
    dtype: 'int32',
    constant: Array.from({ length: members }, (_, member) => member * choices),
  };
  const rows = reshape(x, [members * choices, ...rest]);
  return emit('Gather', [rows, binary('Add', indices, starts)], [...indices.shape, ...rest]);
}

function extremePlace(op: string): TracedKernel {
  return ({ x }, { axis }: tf.ArgMaxAttrs) => {
    const [along] = axesOf(x, axis);
    return cast(emit(op, [x], x.shape.toSpliced(along, 1), { axis: along, keepdims: 0 }, 'int64'), 'int32');
  };
}

function sequence(start: number, stop: number, step: number, dtype: ValueType): Value {
  const length = Math.max(0, Math.ceil((stop - start) / step));
  return { shape: [length], dtype, constant: Array.from({ length }, (_, at) => start + at * step) };
}

export const TRACED_KERNELS: Record<string, TracedKernel> = {
  Abs: unary('Abs'),
  Cos: unary('Cos'),
  Erf: unary('Erf'),
  Exp: unary('Exp'),
  Log: unary('Log'),
  LogicalNot: unary('Not'),
  Reciprocal: unary('Reciprocal'),
  Relu: unary('Relu'),
  Sigmoid: unary('Sigmoid'),
  Sign: unary('Sign'),
  Sin: unary('Sin'),
  Softplus: unary('Softplus'),
  Sqrt: unary('Sqrt'),
  Tanh: unary('Tanh'),
  Neg: ({ x }) => (x.dtype === 'float32' ? scale(x, -1) : emit('Neg', [x], x.shape)),
  Rsqrt: ({ x }) => emit('Reciprocal', [emit('Sqrt', [x], x.shape)], x.shape),
  Square: ({ x }) => binary('Mul', x, x),
  LeakyRelu: ({ x }, { alpha }: tf.LeakyReluAttrs) => emit('LeakyRelu', [x], x.shape, { alpha: { float: alpha } }),
  ClipByValue: ({ x }, { clipValueMin, clipValueMax }: tf.ClipByValueAttrs) =>
    emit('Clip', [x, scalar(clipValueMin, x.dtype), scalar(clipValueMax, x.dtype)], x.shape),
  Step: ({ x }, { alpha }: tf.StepAttrs) =>
    binary('Add', scale(cast(greater(x, 0), 'float32'), 1 - alpha), scalar(alpha)),

  Add: arithmetic('Add'),
  AddN: (terms) => Object.values(terms).reduce((sum, term) => binary('Add', sum, term)),
  Sub: arithmetic('Sub'),
  Multiply: arithmetic('Mul'),
  RealDiv: arithmetic('Div'),
  Pow: arithmetic('Pow'),
  Maximum: arithmetic('Max'),
  Minimum: arithmetic('Min'),
  Equal: comparison('Equal'),
  Greater: comparison('Greater'),
  GreaterEqual: comparison('GreaterOrEqual'),
  Less: comparison('Less'),
  LessEqual: comparison('LessOrEqual'),
  LogicalAnd: comparison('And'),
  LogicalOr: comparison('Or'),
  NotEqual: ({ a, b }) => {
    const equal = binary('Equal', a, b, 'bool');
    return emit('Not', [equal], equal.shape);
  },
  Select: ({ condition, t, e }) => emit('Where', [condition, t, e], t.shape, {}, t.dtype),

  Sum: reduction('ReduceSum'),
  Mean: reduction('ReduceMean'),
  Max: reduction('ReduceMax'),
  Min: reduction('ReduceMin'),
  ArgMax: extremePlace('ArgMax'),
  ArgMin: extremePlace('ArgMin'),
  Softmax: ({ logits }) => emit('Softmax', [logits], logits.shape, { axis: -1 }),
  BatchMatMul: ({ a, b }, { transposeA, transposeB }: tf.BatchMatMulAttrs) => matMul(a, b, transposeA, transposeB),

  Identity: ({ x }) => x,
  Cast: ({ x }, { dtype }: tf.CastAttrs) => cast(x, dtype as ValueType),
  Fill: (_, { shape, value, dtype = 'float32' }: tf.FillAttrs) =>
    broadcast(scalar(value as number, dtype as ValueType), shape),
  Range: (_, { start, stop, step, dtype }: tf.RangeAttrs) => sequence(start, stop, step, dtype),
  OneHot: ({ indices }, { depth, onValue, offValue, dtype }: tf.OneHotAttrs) => {
    const isOn = binary('Equal', expandDims(indices, -1), sequence(0, depth, 1, 'int32'), 'bool');
    return cast(
      emit('Where', [isOn, scalar(onValue), scalar(offValue)], isOn.shape, {}, 'float32'),
      dtype as ValueType,
    );
  },
  ZerosLike: ({ x }) => broadcast(scalar(0, x.dtype), x.shape),
  OnesLike: ({ x }) => broadcast(scalar(1, x.dtype), x.shape),
  Reshape: ({ x }, { shape }: tf.ReshapeAttrs) =>
    reshape(x, tf.util.inferFromImplicitShape(shape, tf.util.sizeFromShape(x.shape))),
  ExpandDims: ({ input }, { dim }: tf.ExpandDimsAttrs) => expandDims(input, dim),
  Transpose: ({ x }, { perm }: tf.TransposeAttrs) =>
    perm.every((axis, at) => axis === at)
      ? x
      : emit(
          'Transpose',
          [x],
          perm.map((axis) => x.shape[axis]),
          { perm },
        ),
  Tile: ({ x }, { reps }: tf.TileAttrs) => {
    const shape = x.shape.map((length, axis) => length * reps[axis]);
    const broadcasts = reps.every((count, axis) => count === 1 || x.shape[axis] === 1);
    return broadcasts ? broadcast(x, shape) : emit('Tile', [x, integers(reps)], shape);
  },
  Concat: (parts, { axis }: tf.ConcatAttrs) => concat(Object.values(parts), axesOf(parts[0], axis)[0]),
  Pack: (parts, { axis }: tf.PackAttrs) => {
    const slices = Object.values(parts).map((part) => expandDims(part, axis));
    return concat(slices, axesOf(slices[0], axis)[0]);
  },
  SplitV: ({ x }, { numOrSizeSplits, axis }: tf.SplitVAttrs) => {
    const [along] = axesOf(x, axis);
    return split(x, tf.backend_util.prepareSplitSize(x as tf.TensorInfo & Value, numOrSizeSplits, along), along);
  },
  Unpack: ({ value }, { axis }: tf.UnpackAttrs) => {
    const [along] = axesOf(value, axis);
    const slices = split(value, new Array<number>(value.shape[along]).fill(1), along);
    return slices.map((slice) => reshape(slice, value.shape.toSpliced(along, 1)));
  },
  Slice: ({ x }, { begin, size }: tf.SliceAttrs) => {
    const [starts, shape] = tf.slice_util.parseSliceParams(x as tf.TensorInfo & Value, begin, size);
    return emit('Slice', [x, integers(starts), integers(starts.map((start, axis) => start + shape[axis]))], shape);
  },
  PadV2: ({ x }, { paddings, constantValue }: tf.PadV2Attrs) => {
    const pads = integers([...paddings.map(([before]) => before), ...paddings.map(([, after]) => after)]);
    const shape = x.shape.map((length, axis) => length + paddings[axis][0] + paddings[axis][1]);
    return emit('Pad', [x, pads, scalar(constantValue, x.dtype)], shape);
  },
  GatherV2: ({ x, indices }, { axis, batchDims }: tf.GatherV2Attrs) => {
    const [along] = axesOf(x, axis);
    if (batchDims && batchDims !== along) throw new Error('With batchDims, gather along the axis that follows them');
    if (batchDims) return gatherInBatch(x, indices, batchDims);
    return emit('Gather', [x, indices], x.shape.toSpliced(along, 1, ...indices.shape), { axis: along });
  },
  UnsortedSegmentSum: ({ x, segmentIds }, { numSegments }: tf.UnsortedSegmentSumAttrs) => {
    const shape = withLength(x.shape, 0, numSegments);
    // ScatterND would share the rows out among threads, which then race where an id repeats. This operator gives
    // each thread its own columns, or uses one thread.
    const targets = rowTargets(segmentIds, x.shape);
    return emit('ScatterElements', [broadcast(scalar(0), shape), targets, x], shape, { axis: 0, reduction: 'add' });
  },
};
