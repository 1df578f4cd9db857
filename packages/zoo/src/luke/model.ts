import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import {
  firstPosition,
  LayerNorm,
  Linear,
  parametersOf,
  randomize,
  type AttentionContext,
  type Encoder,
  type Module,
  type QueryKeyValue,
} from 'keplm/encoder';
import { dropout, gelu, linear, Parameter, type Tensors } from 'keplm/engine';
import { poolSpans } from '../shared';
import { EntityAwareAttention } from './attention';
import type { LukeInputs } from './inputs';
import { byKind, interleave } from './kinds';
import type { EntityVocabulary } from './vocabulary';

export interface LukeConfig {
  vocabulary: EntityVocabulary;
  /** Of a row of the entity table. */
  entityWidth: number;
  /** Whether fine-tuning has four query matrices. */
  entityAware: boolean;
}

/** Predicts hidden entities. Its output matrix is the entity table, which `parameters` leaves out. */
export class EntityHead implements Module {
  readonly parameters: Parameter[];
  readonly bias: Parameter;
  private readonly dense: Linear;
  private readonly norm: LayerNorm;

  constructor(private readonly luke: Luke) {
    const { hidden_size: hidden, layer_norm_eps: epsilon } = luke.encoder.bert.config;
    const [entities, width] = luke.table.shape;
    this.dense = new Linear('entity_predictions.transform.dense', hidden, width);
    this.norm = new LayerNorm('entity_predictions.transform', width, epsilon);
    this.bias = new Parameter('entity_predictions.bias', [entities]);
    this.parameters = [...parametersOf(this.dense, this.norm), this.bias];
  }

  /** [picks, hidden] to [picks, entity width]. */
  transform(states: tf.Tensor): tf.Tensor {
    return this.norm.apply(gelu(this.dense.apply(states)));
  }

  /** [picks, hidden] to [picks, entities]. */
  logits(states: tf.Tensor): tf.Tensor {
    return linear(this.transform(states), this.luke.table.read(), this.bias.read());
  }
}

/** LUKE (Yamada et al., 2020): an encoder that also reads entities. Parameters have the names of `LukeModel`'s. */
export class Luke implements Module {
  readonly table: Parameter;
  /** Absent where the table is as wide as the states. */
  readonly widening?: Parameter;
  readonly positions: Parameter;
  head?: EntityHead;
  private readonly segments: Parameter;
  private readonly norm: LayerNorm;

  constructor(
    readonly encoder: Encoder,
    readonly config: LukeConfig,
  ) {
    const { hidden_size: hidden, ...words } = encoder.bert.config;
    const { vocabulary, entityWidth } = config;
    const matrix = (name: string, ...shape: number[]): Parameter =>
      new Parameter(`entity_embeddings.${name}.weight`, shape);
    this.table = matrix('entity_embeddings', vocabulary.size, entityWidth);
    if (entityWidth !== hidden) this.widening = matrix('entity_embedding_dense', hidden, entityWidth);
    this.positions = matrix('position_embeddings', words.max_position_embeddings, hidden);
    this.segments = matrix('token_type_embeddings', words.type_vocab_size, hidden);
    this.norm = new LayerNorm('entity_embeddings', hidden, words.layer_norm_eps);
  }

  /** The entities' side alone, without the head. The extra queries are among the layers' parameters. */
  get parameters(): Parameter[] {
    const widening = this.widening ? [this.widening] : [];
    return [this.table, ...widening, this.positions, this.segments, ...this.norm.parameters];
  }

  /**
   * First values, with which an entity reads nearly as a hidden word at its mention's place. The pretrained layers know
   * what to make of that, and would take many steps to learn to read random position vectors.
   */
  startFromWords(random: Random): void {
    const { bert, tokenizer } = this.encoder;
    const hidden = bert.config.hidden_size;
    const twinOf = ({ name }: Parameter): Float32Array =>
      bert.parameters.find((each) => `entity_${each.name}` === name)!.data;
    randomize({ parameters: this.widening ? [this.table, this.widening] : [this.table] }, random);
    this.positions.data.set(twinOf(this.positions).subarray(firstPosition(bert.config) * hidden));
    for (const parameter of [this.segments, ...this.norm.parameters]) parameter.data.set(twinOf(parameter));
    const mask = bert.words.data.subarray(tokenizer.maskId! * hidden);
    for (let at = 0; at < hidden; at++) this.segments.data[at] += mask[at];
  }

  /** Gives each layer its three further queries, as copies of the one. Returns their parameters. */
  addEntityQueries(): Parameter[] {
    return this.encoder.bert.layers.flatMap((layer) => {
      const attention = new EntityAwareAttention(`${layer.name}.attention.self`, layer.projection as QueryKeyValue);
      layer.projection = attention;
      return parametersOf(...attention.extraQueries);
    });
  }

  /** [rows * length, hidden]: the embedding stage, for both kinds of token. */
  embed(inputs: Tensors<LukeInputs>): tf.Tensor {
    const { bert } = this.encoder;
    const words = bert.embed(inputs);
    if (!inputs.entities) return words;
    const { ids, shares, kinds } = inputs.entities;
    const rows = this.table.rows(ids);
    const vectors = this.widening ? tf.matMul(rows, this.widening.read(), false, true) : rows;
    // Unlike the words' own, these positions have no offset.
    const positions = poolSpans(this.positions.rows(tf.reshape(inputs.positionIds, [-1])), shares);
    const sum = tf.add(tf.add(vectors, positions), this.segments.rows(tf.zeros([1], 'int32')));
    return interleave(byKind(words, kinds)[0], dropout(this.norm.apply(sum), bert.dropout.hidden), kinds);
  }

  /** [rows * length, hidden], or [read, hidden]. */
  encode(inputs: Tensors<LukeInputs>, read?: tf.Tensor): tf.Tensor {
    const context = inputs.entities?.kinds as AttentionContext | undefined;
    return this.encoder.bert.runLayers(this.embed(inputs), inputs.mask, { read, context });
  }
}
