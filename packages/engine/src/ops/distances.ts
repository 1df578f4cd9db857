import * as tf from '@tensorflow/tfjs';
import { emit, emitMany, type HostKernel } from '../trace/graph';
import { withoutFactor, scale } from '../trace/simplify';
import { fusedOnHost } from '../trace/tracer';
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

/** The most differences that exist at once where there is no kernel: 64 MB of them, or one vector's if that is more. */
const BLOCK_VALUES = 2 ** 24;

/**
 * Cuts `vectors` and any matrices beside it into blocks of rows, and joins what `reduce` makes of each block's
 * differences from `others`, [block, others, width].
 */
function inBlocks(
  [vectors, ...beside]: tf.Tensor[],
  others: tf.Tensor,
  blockValues: number,
  reduce: (gaps: tf.Tensor, ...beside: tf.Tensor[]) => tf.Tensor,
): tf.Tensor {
  const [count] = vectors.shape;
  const height = Math.max(1, Math.floor(blockValues / others.size));
  const blockAt = (first: number): tf.Tensor => {
    const [block, ...rest] = [vectors, ...beside].map((x) => tf.slice(x, first, Math.min(height, count - first)));
    return reduce(tf.sub(tf.expandDims(block, 1), others), ...rest);
  };
  return tf.concat(Array.from({ length: Math.ceil(count / height) }, (_, at) => tf.tidy(() => blockAt(at * height))));
}

/**
 * The gradient for `vectors`, from `upstream` [vectors, others]. Each side makes the differences anew: were they
 * shared, a graph's runtime could keep every block until it came to the second side.
 */
function portableGradient(
  distance: Distance,
  vectors: tf.Tensor,
  others: tf.Tensor,
  upstream: tf.Tensor,
  blockValues: number,
): tf.Tensor {
  return inBlocks([vectors, upstream], others, blockValues, (gaps, weights) => {
    const lengths = distance === 'l1' ? undefined : moduli(gaps);
    const directions = lengths ? tf.div(gaps, tf.concat([lengths, lengths], 2)) : tf.sign(gaps);
    return tf.sum(tf.mul(directions, tf.expandDims(weights, 2)), 1);
  });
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

/** [queries, candidates], from [queries, width] and [candidates, width], without holding all the differences. */
export function pairwiseDistance(
  distance: Distance,
  queryVectors: tf.Tensor,
  candidateVectors: tf.Tensor,
  blockValues = BLOCK_VALUES,
): tf.Tensor {
  const [queries, candidates] = [queryVectors, candidateVectors].map((vectors) =>
    padToLanes(vectors, distance === 'l1' ? 1 : 2),
  );
  const [[count, width], [columns]] = [queries.shape, candidates.shape];

  return withGradient(
    [queries, candidates],
    () => ({
      value: fusedOnHost(
        [queries, candidates],
        (...inputs) => emit(forwardKernel(distance, count, columns, width), inputs, [count, columns]),
        () => inBlocks([queries], candidates, blockValues, (gaps) => vectorLength(distance, gaps)),
      )[0],
      saved: [queries, candidates],
    }),
    (gradient, [queries, candidates]) =>
      fusedOnHost(
        [queries, candidates, gradient],
        (query, candidate, upstream) => {
          // A constant factor is cheaper on the two small results than on the large matrix.
          const [weights, factor] = withoutFactor(upstream);
          const kernel = backwardKernel(distance, count, columns, width);
          return emitMany(kernel, [query, candidate, weights], [query.shape, candidate.shape]).map((value) =>
            scale(value, factor),
          );
        },
        () => [
          portableGradient(distance, queries, candidates, gradient, blockValues),
          portableGradient(distance, candidates, queries, tf.transpose(gradient), blockValues),
        ],
      ),
  );
}
