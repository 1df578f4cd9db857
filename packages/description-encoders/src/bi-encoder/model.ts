import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import { directRelations, findModel, RelationTable, type ScoringModel } from 'keplm/embeddings';
import { encodePooled, type Encoder } from 'keplm/encoder';
import { Parameter, type HostTensor, type Tensors, unitVectors } from 'keplm/engine';
import type { BiEncoderSettings } from './settings';
import type { Packing, PackedPass, TextPass, TextsToEncode, VectorRef } from './text-passes';

/** The relations are new, and the encoder under them is not. */
const RATE_SCALES = { relations: 50, relationTokens: 20 };

/** The relations of some queries. Each is [queries]. */
export interface QueryRelations {
  /** Directed, as the relation table numbers them. In the `rel` variant, rows of the vectors given with them. */
  ids: HostTensor<Int32Array>;
  /** In the `rel` variant: 1 for a query that asks for a head. */
  inverse?: HostTensor<Float32Array>;
}

/** An encoder that makes entity vectors from their texts, and whatever turns an anchor and a relation into a query. */
export class BiEncoder {
  readonly scoring: ScoringModel;
  readonly dim: number;
  /** Absent in the `rel` variant. */
  readonly relations?: RelationTable;
  /** In the contrastive recipe, [2R, dim]: added to the word vector of a relation token. */
  private readonly relationTokens?: Parameter;

  constructor(
    readonly encoder: Encoder,
    readonly settings: BiEncoderSettings,
    readonly relationCount: number,
  ) {
    const { score, variant, paper } = settings;
    this.scoring = findModel(score);
    this.dim = encoder.bert.config.hidden_size;
    const options = paper ? {} : { decays: false, rateScale: RATE_SCALES.relations };
    if (variant !== 'rel') this.relations = new RelationTable(this.scoring, relationCount, this.dim, !paper, options);
    if (variant === 'contrastive')
      this.relationTokens = new Parameter('relation_tokens', [2 * relationCount, this.dim], {
        decays: false,
        rateScale: RATE_SCALES.relationTokens,
      });
  }

  /** Those beside the encoder's. None depends on the number of entities. */
  get ownParameters(): Parameter[] {
    return [this.relations?.parameter, this.relationTokens].filter((parameter) => parameter !== undefined);
  }

  /** Whether an anchor is encoded together with its relation, so that its entity vector does not serve. */
  get conditionsAnchors(): boolean {
    return this.settings.variant === 'cond' || this.settings.variant === 'contrastive';
  }

  initialize(random: Random): void {
    const { paper, margin } = this.settings;
    this.relationTokens?.fillNormal(random, 0.02);
    if (paper) this.relations?.initialize(random, (margin + 2) / this.dim);
    // Training then starts from the encoder's own notion of likeness.
    else this.relations?.initializeToIdentity();
  }

  /** Notes what must be encoded for a query's anchor. A pair is cut at its longer text, so the relation survives. */
  addAnchor(texts: TextsToEncode, anchor: string, relation: number, relationText: string): VectorRef {
    if (this.relationTokens) return texts.ask(anchor, relation);
    return texts.add(this.settings.variant === 'cond' ? [anchor, relationText] : anchor);
  }

  feedsOf(packing: Packing, pass: PackedPass): TextPass {
    return packing.feeds(pass, this.settings.pool, this.relationTokens !== undefined);
  }

  /** From pooled states to vectors, [texts, dim]: at unit length, except in the paper. The guard is for empty slots. */
  finish(pooled: tf.Tensor): tf.Tensor {
    return this.settings.paper ? pooled : unitVectors(pooled);
  }

  /** [slots, dim] */
  encode(pass: Tensors<TextPass>): tf.Tensor {
    const { bert } = this.encoder;
    const { inputs, shares, relationTokens } = pass;
    if (!relationTokens) return this.finish(encodePooled(bert, pass));
    const offsets = tf.mul(this.relationTokens!.rows(relationTokens.ids), tf.expandDims(relationTokens.present, 2));
    const embedded = bert.embed(inputs, tf.add(bert.words.rows(inputs.tokenIds), offsets));
    return this.finish(tf.matMul(shares!, bert.runLayers(embedded, inputs.mask)));
  }

  /** [queries, candidates], from `anchors` [queries, dim]. `texts` [any, dim] holds the `rel` variant's relations. */
  scores(anchors: tf.Tensor, relations: Tensors<QueryRelations>, candidates: tf.Tensor, texts?: tf.Tensor): tf.Tensor {
    const { scoring } = this;
    const vectors = this.relations?.lookUp(relations.ids) ?? this.describedRelations(relations, texts!);
    return scoring.similarity.matrix(scoring.query(anchors, vectors), candidates);
  }

  private describedRelations({ ids, inverse }: Tensors<QueryRelations>, texts: tf.Tensor): tf.Tensor {
    const { relations } = this.scoring;
    const encoded = tf.gather(texts, ids);
    const forward = relations?.prepare(tf.slice(encoded, [0, 0], [-1, relations.width(this.dim)])) ?? encoded;
    return directRelations(this.scoring, forward, inverse!);
  }
}
