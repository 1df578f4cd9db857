import * as tf from '@tensorflow/tfjs';
import type {
  AttentionContext,
  AttentionProjection,
  Bert,
  EncoderInputs,
  HeadLayout,
  Module,
  Packer,
  QueryKeyValue,
} from 'keplm/encoder';
import { hostTensor, Parameter, type HostTensor, type Tensors } from 'keplm/engine';
import type { Lexicon } from './lexicon';

/** The method's name in `config.json` and in a run's settings. */
export const ENTITY_BERT = 'entity-bert';
/** Of a name's vector. */
export const ENTITY_WIDTH = 64;
/** New weights have far more to learn than the pretrained layers. */
export const NEW_WEIGHTS = { rateScale: 10 };

/** [rows * length]: the name of each token of a pass. `names` go with the packer's texts. */
export function packedNames({ shape, spans }: Packer, names: readonly number[][]): HostTensor<Int32Array> {
  const data = new Int32Array(shape.rows * shape.length);
  spans.forEach(({ start }, at) => data.set(names[at], start));
  return hostTensor(data);
}

class BlendedProjection implements AttentionProjection {
  /** Only BERT's, so that a saved encoder is a plain one. */
  readonly parameters: Parameter[];
  /** Each [hidden, width]. */
  readonly fromNames: [key: Parameter, value: Parameter];

  constructor(
    private readonly plain: QueryKeyValue,
    layer: string,
    hidden: number,
  ) {
    const matrix = (role: string): Parameter =>
      new Parameter(`${layer}.attention.self.entity_${role}.weight`, [hidden, ENTITY_WIDTH], NEW_WEIGHTS);
    this.parameters = plain.parameters;
    this.fromNames = [matrix('key'), matrix('value')];
  }

  project(
    states: tf.Tensor,
    layout: HeadLayout,
    { vectors, ownShares }: AttentionContext,
  ): ReturnType<AttentionProjection['project']> {
    const [keys, values] = [this.plain.key, this.plain.value].map((own, role) =>
      tf.add(tf.mul(own.apply(states), ownShares), tf.matMul(vectors, this.fromNames[role].read(), false, true)),
    );
    return { logits: layout.logits(this.plain.query.apply(states), keys), values };
  }
}

/**
 * Character-entity attention (Jia et al., 2020): in every layer, `share` of a token's key and value comes from the
 * vector of the name that it lies in. Its parameters are only those that it adds.
 */
export class EntityAttention implements Module {
  /** [names + 1, width]. Row 0 has no effect. */
  readonly table: Parameter;
  /** For each layer. */
  private readonly blends: BlendedProjection[];

  constructor(
    private readonly bert: Bert,
    readonly lexicon: Lexicon,
    readonly share: number,
  ) {
    this.table = new Parameter('entity_embeddings.weight', [lexicon.names.length + 1, ENTITY_WIDTH], NEW_WEIGHTS);
    this.blends = bert.layers.map(
      ({ projection, name }) => new BlendedProjection(projection as QueryKeyValue, name, bert.config.hidden_size),
    );
  }

  get projections(): Parameter[] {
    return this.blends.flatMap(({ fromNames }) => fromNames);
  }

  get parameters(): Parameter[] {
    return [this.table, ...this.projections];
  }

  /** Puts it into the encoder's layers, before the first step. */
  install(): this {
    this.bert.layers.forEach((layer, at) => (layer.projection = this.blends[at]));
    this.bert.config.keplm_parts = ENTITY_BERT;
    return this;
  }

  /** For the layers, from `names` [rows * length]. */
  context(names: tf.Tensor): AttentionContext {
    const shares = tf.mul(tf.reshape(tf.sign(tf.cast(names, 'float32')), [-1, 1]), this.share); // [tokens, 1]
    return { vectors: tf.mul(this.table.rows(names), shares), ownShares: tf.sub(1, shares) };
  }

  /** As `Bert.encode`. */
  encode(inputs: Tensors<EncoderInputs>, names: tf.Tensor, read?: tf.Tensor): tf.Tensor {
    return this.bert.encode(inputs, { read, context: this.context(names) });
  }

  /** Takes over another's projections, and its vectors of the names that both have. */
  inherit(earlier: EntityAttention): void {
    this.projections.forEach(({ data }, at) => data.set(earlier.projections[at].data));
    const [own, theirs] = [this.table.data, earlier.table.data];
    earlier.lexicon.names.forEach((name, at) => {
      const id = this.lexicon.idOf(name);
      if (id > 0) own.set(theirs.subarray((at + 1) * ENTITY_WIDTH, (at + 2) * ENTITY_WIDTH), id * ENTITY_WIDTH);
    });
  }
}
