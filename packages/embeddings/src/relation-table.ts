import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { Parameter, type ParameterOptions } from 'keplm/engine';
import type { ScoringModel } from './scoring-model';

/** `vectors` [queries, dim], with the model's inverse in each row where `isInverse` [queries] is 1. */
export function directRelations(model: ScoringModel, vectors: tf.Tensor, isInverse: tf.Tensor): tf.Tensor {
  const choice = tf.expandDims(isInverse, 1);
  return tf.add(tf.mul(vectors, tf.sub(1, choice)), tf.mul(model.inverse(vectors), choice));
}

/** The vectors of directed relations: R forward ones, then their R inverses, either learned or derived. */
export class RelationTable {
  readonly parameter: Parameter;

  constructor(
    private readonly model: ScoringModel,
    private readonly count: number,
    dim: number,
    private readonly reciprocal: boolean,
    options?: ParameterOptions,
  ) {
    this.parameter = new Parameter('relations', [reciprocal ? 2 * count : count, model.relations?.width(dim) ?? dim], {
      rateScale: model.relations?.rateScale,
      ...options,
    });
  }

  /** `bound` applies unless the model has its own. */
  initialize(random: Random, bound: number): void {
    this.parameter.fillUniform(random, this.model.relations?.initialBound ?? bound);
  }

  /** Relations that leave an anchor as it is: factors of 1 in a product model, and otherwise no shift or turn. */
  initializeToIdentity(): void {
    const { data, width } = this.parameter;
    const { similarity, hypercomplex, parts } = this.model;
    const ones = similarity.name === 'dot' ? width / (hypercomplex ? parts : 1) : 0;
    for (let start = 0; start < data.length; start += width)
      data.fill(0, start, start + width).fill(1, start, start + ones);
  }

  /** [2R, dim] */
  all(): tf.Tensor {
    const vectors = this.prepare(this.parameter.read());
    return this.reciprocal ? vectors : tf.concat([vectors, this.model.inverse(vectors)], 0);
  }

  /** [ids, dim] */
  lookUp(ids: tf.Tensor): tf.Tensor {
    if (this.reciprocal) return this.prepare(this.parameter.rows(ids));
    const count = tf.scalar(this.count, 'int32');
    const isInverse = tf.greaterEqual(ids, count);
    const vectors = this.prepare(this.parameter.rows(tf.where(isInverse, tf.sub(ids, count), ids)));
    return directRelations(this.model, vectors, tf.cast(isInverse, 'float32'));
  }

  private prepare(stored: tf.Tensor): tf.Tensor {
    return this.model.relations?.prepare(stored) ?? stored;
  }
}
