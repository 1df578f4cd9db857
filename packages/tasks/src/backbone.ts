import type * as tf from '@tensorflow/tfjs';
import { saveEncoder, type Encoder, type EncoderInputs, type Module, type Packer, type Tokens } from 'keplm/encoder';
import type { Feeds, Parameter, Tensors } from 'keplm/engine';
import type { Frame } from './framer';
import type { BackboneSettings } from './settings';

/** A frame as a backbone reads it, ready to pack. A backbone may add fields of its own. */
export interface Sequence extends Tokens {
  /** The position of each of the frame's tokens. Absent where they stay in place. */
  places?: number[];
  /** The position whose state stands for each of the frame's spans. By default that of the span's first token. */
  spanPlaces?: number[];
  /** Names of what befell it, such as `withKnowledge`. The examples are counted under each, and that is reported. */
  notes?: string[];
  /** What the backbone added. It comes with the prediction, if that is asked for. */
  explanation?: unknown[];
}

/** What stands between any task and a model. The trainer saves and restores its parameters with the head's. */
export interface Backbone<Of extends Sequence = Sequence, Inputs extends Feeds = Feeds> extends Module {
  readonly encoder: Encoder;
  /** Kept in the run's manifest. A resumed run must agree with it. */
  readonly settings: BackboneSettings;
  /** Of a state. */
  readonly width: number;
  /** The tokens to put around the first and the second marked span. By default `@` and `#`. */
  readonly markerIds?: readonly number[];
  /** Whether it gives each span a position of its own, whose state says more than the span's first token. */
  readonly hasSpanStates?: boolean;
  /** The notes that its sequences may have, each with the words that end "3 of 10 examples …". */
  readonly notes?: Readonly<Record<string, string>>;
  /** One for each frame, which has at most `maxLength` tokens. A sequence may be longer. It is called once an example. */
  sequences(frames: readonly Frame[], maxLength: number): Of[] | Promise<Of[]>;
  /** `sequences` are the packer's texts, in the order of its spans. Shapes may depend on the packer's shape alone. */
  feeds(packer: Packer, sequences: readonly Of[]): Inputs;
  /** [read, width]. `read` is int32, and indexes the batch's rows laid end to end. */
  states(feeds: Tensors<Inputs>, read: tf.Tensor): tf.Tensor;
  /** Writes the Hugging Face folder, and in it any files that loading the backbone needs. */
  save(folder: string): Promise<void>;
}

/** The encoder as it is. Other backbones extend it, and may add to its feeds. */
export class PlainBackbone implements Backbone<Sequence, EncoderInputs> {
  readonly settings: BackboneSettings = { kind: 'plain' };

  constructor(readonly encoder: Encoder) {}

  get width(): number {
    return this.encoder.bert.config.hidden_size;
  }

  get parameters(): Parameter[] {
    return this.encoder.bert.parameters;
  }

  sequences(...[frames]: Parameters<Backbone['sequences']>): Sequence[] | Promise<Sequence[]> {
    return frames.map(({ ids, segmentIds }) => ({ ids, segmentIds }));
  }

  feeds(...[packer]: Parameters<Backbone['feeds']>): EncoderInputs {
    return packer.inputs();
  }

  states(feeds: Tensors<EncoderInputs>, read: tf.Tensor): tf.Tensor {
    return this.encoder.bert.encode(feeds, { read });
  }

  save(folder: string): Promise<void> {
    return saveEncoder(this.encoder, folder);
  }
}
