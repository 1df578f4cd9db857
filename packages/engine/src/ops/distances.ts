import * as tf from '@tensorflow/tfjs';
import { emit, emitMany, type HostKernel } from '../trace/graph';
import { withoutFactor, scale } from '../trace/simplify';
import { fused } from '../trace/tracer';
import { withGradient } from './with-gradient';

/** `modulus` sums the moduli of complex differences; a vector holds its real parts, then its imaginary parts. */
export type Distance = 'l1' | 'modulus';

/** Added under the root, which has no gradient at zero. */
const MODULUS_GUARD = 1e-18;
const LANES = 4;

const roundUp = (count: number): number => Math.ceil(count / LANES) * LANES;

function moduli(vectors: tf.Tensor): tf.Tensor {
  const [real, imaginary] = tf.split(tf.square(vectors), 2, vectors.rank - 1);
  return tf.sqrt(tf.add(tf.add(real, imaginary), MODULUS_GUARD));
}

/** The definition: the length of each vector along the last axis. */
export function vectorLength(distance: Distance, gap: tf.Tensor): tf.Tensor {
  return tf.sum(distance === 'l1' ? tf.abs(gap) : moduli(gap), -1);
}

function forwardKernel(distance: Distance, count: number, columns: number, width: number): HostKernel {
  const rows = roundUp(count);
  return ([queries, candidates], [distances], team) => {
    const arrays = team.layOut(width, [rows * width, columns * width, rows * columns]);
    arrays[0].fill(0, queries.length).set(queries);
    arrays[1].set(candidates);
    team.run(
      distance,
      rows,
      columns,
      width,
      arrays.map(({ byteOffset }) => byteOffset),
    );
    distances.set(arrays[2].subarray(0, distances.length));
  };
}

function backwardKernel(distance: Distance, count: number, columns: number, width: number): HostKernel {
  const rows = roundUp(count);
  return (inputs, gradients, team) => {
    const arrays = team.layOut(width, [rows * width, columns * width, rows * columns, rows * width, columns * width]);
    inputs.forEach((input, index) => arrays[index].fill(0, input.length).set(input));
    arrays[3].fill(0);
    team.run(`${distance}Gradient`, rows, columns, width, [
      ...arrays.map(({ byteOffset }) => byteOffset),
      MODULUS_GUARD,
    ]);
    gradients.forEach((gradient, index) => gradient.set(arrays[3 + index].subarray(0, gradient.length)));
  };
}

/** [queries, candidates, width] */
const gaps = (queries: tf.Tensor, candidates: tf.Tensor): tf.Tensor => tf.sub(tf.expandDims(queries, 1), candidates);

function portableGradients(distance: Distance, gap: tf.Tensor, gradient: tf.Tensor): tf.Tensor[] {
  const direction = distance === 'l1' ? tf.sign(gap) : tf.div(gap, tf.tile(moduli(gap), [1, 1, 2]));
  const weighted = tf.mul(direction, tf.expandDims(gradient, 2));
  return [tf.sum(weighted, 1), tf.neg(tf.sum(weighted, 0))];
}

/** Pads each part of the vectors with zeros to whole SIMD lanes, which changes no distance. */
function padToLanes(vectors: tf.Tensor, parts: number): tf.Tensor {
  const [count, width] = vectors.shape;
  const missing = roundUp(width / parts) - width / parts;
  if (missing === 0) return vectors;
  return tf.reshape(
    tf.pad(tf.reshape(vectors, [count, parts, -1]), [
      [0, 0],
      [0, 0],
      [0, missing],
    ]),
    [count, -1],
  );
}

/** [queries, candidates], from [queries, width] and [candidates, width], without making the differences. */
export function pairwiseDistance(distance: Distance, queryVectors: tf.Tensor, candidateVectors: tf.Tensor): tf.Tensor {
  const [queries, candidates] = [queryVectors, candidateVectors].map((vectors) =>
    padToLanes(vectors, distance === 'l1' ? 1 : 2),
  );
  const [[count, width], [columns]] = [queries.shape, candidates.shape];

  return withGradient(
    [queries, candidates],
    () => ({
      value: fused(
        [queries, candidates],
        (...inputs) => emit(forwardKernel(distance, count, columns, width), inputs, [count, columns]),
        () => vectorLength(distance, gaps(queries, candidates)),
      )[0],
      saved: [queries, candidates],
    }),
    (gradient, [queries, candidates]) =>
      fused(
        [queries, candidates, gradient],
        (query, candidate, upstream) => {
          // A constant factor is cheaper on the two small results than on the large matrix.
          const [weights, factor] = withoutFactor(upstream);
          const kernel = backwardKernel(distance, count, columns, width);
          return emitMany(kernel, [query, candidate, weights], [query.shape, candidate.shape]).map((value) =>
            scale(value, factor),
          );
        },
        () => portableGradients(distance, gaps(queries, candidates), gradient),
      ),
  );
}
