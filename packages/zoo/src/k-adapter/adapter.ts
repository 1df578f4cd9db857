import * as tf from '@tensorflow/tfjs';
import { KgError, type Random } from 'keplm/core';
import { HeadLayout, Layer, Linear, maskBiasOf, parametersOf, type EncoderConfig, type Module } from 'keplm/encoder';
import type { Parameter } from 'keplm/engine';

export interface AdapterShape {
  /** The backbone's states that it reads, in rising order: 0 is the embeddings, and i the output of layer i. */
  taps: number[];
  /** Of its own transformer layers. Their feed-forward width is four times that. */
  width: number;
  /** Transformer layers at each tap. */
  depth: number;
  heads: number;
}

/** The paper's adapter has 3/4 of the width of a backbone with 24 layers, and so a seventh of its layers' weights. */
const PAPER = { widthShare: 0.75, backboneLayers: 24, depth: 2 };
/** So small that a new adapter only adds up its taps. */
const PROJECTION_DEVIATION = 0.0002;
/** Over the root of the width: BERT's 0.02 at the paper's 768. At 0.02, a narrow layer's attention starts nearly mute. */
const LAYER_DEVIATION = 0.02 * Math.sqrt(768);
const LAYER_NORM_EPSILON = 1e-5;

/** What is not asked for keeps the paper's proportion to the backbone. */
export function adapterShape(config: EncoderConfig, asked: Partial<AdapterShape> = {}): AdapterShape {
  const { hidden_size: hidden, num_hidden_layers: layers } = config;
  const headWidth = Math.min(hidden / config.num_attention_heads, Math.ceil(hidden / 2));
  const inProportion = PAPER.widthShare * hidden * Math.sqrt(Math.min(1, layers / PAPER.backboneLayers));
  const {
    taps = [...new Set([0, Math.max(0, Math.floor(layers / 2) - 1), layers - 1])],
    width = headWidth * Math.max(1, Math.floor(inProportion / headWidth)),
    depth = PAPER.depth,
  } = asked;
  const isTap = (tap: number, at: number): boolean =>
    Number.isInteger(tap) && tap > (taps[at - 1] ?? -1) && tap < layers;
  if (taps.length === 0 || !taps.every(isTap))
    throw new KgError('KG_USAGE', `--taps cannot be "${taps}"`, `Give rising numbers from 0 to ${layers - 1}`);
  for (const [flag, size, most] of [
    ['--adapter-width', width, 4 * hidden],
    ['--adapter-depth', depth, PAPER.backboneLayers],
  ] as const)
    if (!Number.isInteger(size) || size < 1 || size > most)
      throw new KgError('KG_USAGE', `${flag} cannot be ${size}`, `Give a whole number from 1 to ${most}`);
  let heads = asked.heads ?? Math.max(1, Math.floor(width / headWidth));
  while (width % heads !== 0) heads--;
  return { taps, width, depth, heads };
}

interface Block {
  down: Linear;
  layers: Layer[];
  up: Linear;
}

/** K-Adapter's side network (Wang et al., 2021). It reads some of a backbone's states, and never writes back. */
export class Adapter implements Module {
  readonly parameters: Parameter[];
  dropout = 0;
  private readonly blocks: Block[];

  /** Its parameters' names begin with `name`, which tells the adapters of one model apart. */
  constructor(
    readonly name: string,
    backbone: EncoderConfig,
    readonly shape: AdapterShape,
  ) {
    const { taps, width, depth } = shape;
    const config = {
      ...backbone,
      hidden_size: width,
      intermediate_size: 4 * width,
      layer_norm_eps: LAYER_NORM_EPSILON,
    };
    this.blocks = taps.map((_, block) => ({
      down: new Linear(`${name}.block.${block}.down`, backbone.hidden_size, width),
      layers: Array.from({ length: depth }, (_, at) => new Layer(`${name}.block.${block}.layer.${at}`, config)),
      up: new Linear(`${name}.block.${block}.up`, width, backbone.hidden_size),
    }));
    this.parameters = this.blocks.flatMap(({ down, layers, up }) => parametersOf(down, ...layers, up));
  }

  randomize(random: Random): this {
    for (const { down, layers, up } of this.blocks) {
      for (const parameter of parametersOf(...layers))
        if (parameter.shape.length > 1) parameter.fillNormal(random, LAYER_DEVIATION / Math.sqrt(this.shape.width));
      for (const { parameters } of [down, up]) parameters[0].fillNormal(random, PROJECTION_DEVIATION);
    }
    return this;
  }

  /** [read, hidden], from the state [rows * length, hidden] of each tap. `mask` and `read` are as in `Bert`. */
  apply(tapped: readonly tf.Tensor[], mask: tf.Tensor, read: tf.Tensor): tf.Tensor {
    const shared = {
      layout: new HeadLayout(mask.shape[0], mask.shape[1]!, this.shape.heads),
      maskBias: maskBiasOf(mask),
      rates: { hidden: this.dropout, attention: this.dropout },
      context: {},
    };
    const lastLayer = this.blocks.at(-1)!.layers.at(-1);
    return this.blocks.reduce((input, { down, layers, up }, block) => {
      const inner = layers.reduce(
        (states, layer) => layer.apply(states, { ...shared, read: layer === lastLayer ? read : undefined }).states,
        down.apply(input),
      );
      const nextTap: tf.Tensor | undefined = tapped[block + 1];
      return tf.add(nextTap ? tf.add(input, nextTap) : tf.gather(input, read), up.apply(inner));
    }, tapped[0]);
  }
}

export function freezeModule({ parameters }: Module): void {
  for (const parameter of parameters) parameter.frozen = true;
}
