// Fine types from the features of spans: whitening, k-means, and each cluster's weight.
import { EigenvalueDecomposition, Matrix } from 'ml-matrix';
import { range, type Random } from 'keplm/core';

type Vector = ArrayLike<number>;

const MOST_AXES = 128;
/** With nearly as many axes as spans, whitening would put every span equally far from all the others. */
const SPANS_PER_AXIS = 8;
/** Of the largest variance. Features are float32, so a smaller one is rounding. */
const LEAST_AXIS_VARIANCE = 1e-10;
const K_MEANS_ROUNDS = 60;
const LEAST_CLUSTER_VARIANCE = 1e-6;

function squaredDistance(a: Vector, b: Vector): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] - b[at]) ** 2;
  return sum;
}

/** A function that centres a feature, and gives its place on these features' principal axes in standard deviations. */
export function whiteningOf(features: readonly Vector[]): (feature: Vector) => number[] {
  const centred = new Matrix(features as ArrayLike<number>[]);
  const mean = centred.mean('column');
  const covariance = centred.subRowVector(mean).gram().div(features.length);
  const { realEigenvalues: variances, eigenvectorMatrix } = new EigenvalueDecomposition(covariance, {
    assumeSymmetric: true,
  });
  const least = LEAST_AXIS_VARIANCE * Math.max(...variances);
  const axes = [...variances.keys()]
    .filter((axis) => variances[axis] > least)
    .sort((a, b) => variances[b] - variances[a])
    .slice(0, Math.min(MOST_AXES, Math.ceil(features.length / SPANS_PER_AXIS)))
    .map((axis) => Float64Array.from(eigenvectorMatrix.getColumn(axis), (value) => value / Math.sqrt(variances[axis])));
  return (feature) =>
    axes.map((axis) => {
      let sum = 0;
      for (let at = 0; at < axis.length; at++) sum += axis[at] * (feature[at] - mean[at]);
      return sum;
    });
}

export function unitLength(point: number[]): number[] {
  const length = Math.hypot(...point) || 1;
  return point.map((value) => value / length);
}

function nearest(centres: readonly Vector[], point: Vector): number {
  const distances = centres.map((centre) => squaredDistance(centre, point));
  return distances.indexOf(Math.min(...distances));
}

/** Lloyd's algorithm from random points. A cluster that empties starts again from another. */
export function kMeans(points: readonly number[][], count: number, random: Random): number[][] {
  let centres = Array.from(random.permutation(points.length).subarray(0, count), (at) => points[at]);
  let labels: number[] = [];
  for (let round = 0; round < K_MEANS_ROUNDS; round++) {
    const next = points.map((point) => nearest(centres, point));
    if (new Set(next).size === centres.length && next.every((label, at) => label === labels[at])) break;
    labels = next;
    centres = centres.map((_, cluster) => {
      const members = points.filter((_, at) => labels[at] === cluster);
      return members.length > 0 ? new Matrix(members).mean('column') : points[random.below(points.length)];
    });
  }
  return centres;
}

/** One over the variance of all the entries of each cluster's features, so that tight clusters count for more. */
export function clusterWeights(features: readonly Vector[], labels: readonly number[], count: number): Float32Array {
  return Float32Array.from(range(count), (cluster) => {
    const members = features.filter((_, at) => labels[at] === cluster) as ArrayLike<number>[];
    if (members.length === 0) return 0;
    return 1 / Math.max(LEAST_CLUSTER_VARIANCE, new Matrix(members).variance({ unbiased: false }));
  });
}

export interface Clustering {
  clusterOf(feature: Vector): number;
  /** [count] */
  weights: Float32Array;
}

export function fitClusters(features: readonly Vector[], count: number, random: Random): Clustering {
  const whiten = whiteningOf(features);
  const points = features.map((feature) => unitLength(whiten(feature)));
  const centres = kMeans(points, count, random);
  const labels = points.map((point) => nearest(centres, point));
  return {
    clusterOf: (feature) => nearest(centres, unitLength(whiten(feature))),
    weights: clusterWeights(features, labels, count),
  };
}
