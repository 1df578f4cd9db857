import * as tf from '@tensorflow/tfjs';
import { KgError, type Random } from 'keplm/core';
import { Linear, parametersOf, randomize, type Encoder, type EncoderInputs, type Module } from 'keplm/encoder';
import type { Parameter, Tensors } from 'keplm/engine';
import { PlainBackbone, type BackboneSettings } from 'keplm/tasks';
import type { Adapter, AdapterShape } from './adapter';
import { weightsFingerprint } from './adapter-file';

export type AdapterFusion = 'concat' | 'sum';

export interface AdapterBackboneSettings extends BackboneSettings {
  fusion: AdapterFusion;
  adapters: (AdapterShape & { fingerprint: string })[];
}

/** All that adapters and fusion need of the encoder: `last` [read, hidden], and by its number each tapped state. */
export type TappedStates<State = tf.Tensor> = Record<string, State>;

/** Adds `share` times the identity to the square of a weight matrix that begins at column `first`. */
function addIdentity({ parameters: [{ data, shape }] }: Linear, first: number, share: number): void {
  for (let row = 0; row < shape[0]; row++) data[row * shape[1] + first + row] += share;
}

/** An encoder with adapters beside it. Its states are the last layer's, fused with the adapters' outputs. */
export class AdapterBackbone extends PlainBackbone {
  override readonly settings: AdapterBackboneSettings;
  /** The layers of `concat`. `sum` has none. */
  readonly fusion: Module;
  /** The encoder's states that some adapter reads. */
  readonly taps: readonly number[];
  private readonly pairs: Linear[];
  private readonly merge?: Linear;

  constructor(
    encoder: Encoder,
    readonly adapters: readonly Adapter[],
    fusion: AdapterFusion = 'concat',
  ) {
    super(encoder);
    if (fusion !== 'concat' && fusion !== 'sum')
      throw new KgError('KG_USAGE', `--fusion cannot be "${fusion}"`, 'Give concat or sum');
    const described = adapters.map((adapter) => ({ ...adapter.shape, fingerprint: weightsFingerprint(adapter) }));
    this.settings = { kind: 'adapters', fusion, adapters: described };
    this.taps = [...new Set(adapters.flatMap(({ shape }) => shape.taps))];
    const { width } = this;
    this.pairs = fusion === 'sum' ? [] : adapters.map((_, at) => new Linear(`fusion.${at}`, 2 * width, width));
    if (this.pairs.length > 1) this.merge = new Linear('fusion.merge', this.pairs.length * width, width);
    this.fusion = { parameters: parametersOf(...this.pairs, this.merge) };
  }

  override get parameters(): Parameter[] {
    return parametersOf(this.encoder.bert, ...this.adapters, this.fusion);
  }

  /**
   * Gives fusion its first values. They hand the encoder's last layer on as it is, so that nothing it knows is lost.
   * With `random` a mix of the adapters' outputs is added to it, and otherwise nothing.
   */
  startFusion(random?: Random): this {
    const { pairs, merge, width } = this;
    pairs.forEach((pair, at) => {
      if (random) randomize(pair, random);
      for (let row = 0; row < width; row++) pair.parameters[0].data.fill(0, 2 * row * width, (2 * row + 1) * width);
      addIdentity(pair, 0, 1);
      if (merge) addIdentity(merge, at * width, 1 / pairs.length);
    });
    return this;
  }

  override states(feeds: Tensors<EncoderInputs>, read: tf.Tensor): tf.Tensor {
    return this.fuse(this.tap(feeds, read), feeds.mask, read);
  }

  /** The encoder's half of `states`. */
  tap(feeds: Tensors<EncoderInputs>, read: tf.Tensor): TappedStates {
    const { bert } = this.encoder;
    const all = [bert.embed(feeds)];
    const last = bert.runLayers(all[0], feeds.mask, { read, tap: ({ states }) => void all.push(states) });
    return { last, ...Object.fromEntries(this.taps.map((tap) => [tap, all[tap]])) };
  }

  /** The adapters' half: [read, hidden]. */
  fuse({ last, ...tapped }: TappedStates, mask: tf.Tensor, read: tf.Tensor): tf.Tensor {
    const outputs = this.adapters.map((adapter) => {
      const own = adapter.shape.taps.map((tap) => tapped[tap]);
      return adapter.apply(own, mask, read);
    });
    if (this.pairs.length === 0) return outputs.reduce((sum, output) => tf.add(sum, output), last);
    const paired = this.pairs.map((pair, at) => pair.apply(tf.concat([last, outputs[at]], 1)));
    return this.merge?.apply(tf.concat(paired, 1)) ?? paired[0];
  }
}
