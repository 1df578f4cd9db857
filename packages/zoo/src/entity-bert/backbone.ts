import type * as tf from '@tensorflow/tfjs';
import { parametersOf, type Encoder, type EncoderInputs, type Packer } from 'keplm/encoder';
import type { HostTensor, Parameter, Tensors } from 'keplm/engine';
import { PlainBackbone, type BackboneSettings, type Frame, type Sequence } from 'keplm/tasks';
import { ENTITY_BERT, packedNames, type EntityAttention } from './attention';
import { saveEntityAttention } from './files';

interface NamedSequence extends Sequence {
  /** Of each token. */
  names: number[];
}

interface NamedInputs extends EncoderInputs {
  /** [rows * length] */
  names: HostTensor<Int32Array>;
}

/** An encoder with its lexicon still attached. The names' vectors go on training. */
export class EntityBertBackbone extends PlainBackbone {
  readonly notes = { withKnowledge: 'hold a name of the lexicon' };
  override readonly settings: BackboneSettings & { lexicon: string };

  constructor(
    encoder: Encoder,
    private readonly attention: EntityAttention,
  ) {
    super(encoder);
    this.settings = { kind: ENTITY_BERT, lexicon: attention.lexicon.fingerprint };
  }

  override get parameters(): Parameter[] {
    return parametersOf(this.encoder.bert, this.attention);
  }

  override sequences(frames: readonly Frame[]): NamedSequence[] {
    return frames.map(({ ids, segmentIds, texts, sources }) => {
      const byText = texts.map((text, at) => {
        const spans = sources.map((source) => (source?.text === at ? source : undefined));
        return this.attention.lexicon.match(text, ids, spans, this.encoder.tokenizer);
      });
      const names = sources.map((source, token) => byText[source?.text ?? 0][token]);
      return { ids, segmentIds, names, notes: names.some(Boolean) ? ['withKnowledge'] : [] };
    });
  }

  override feeds(packer: Packer, sequences: readonly NamedSequence[]): NamedInputs {
    const names = sequences.map((sequence) => sequence.names);
    return { ...packer.inputs(), names: packedNames(packer, names) };
  }

  override states(feeds: Tensors<NamedInputs>, read: tf.Tensor): tf.Tensor {
    return this.attention.encode(feeds, feeds.names, read);
  }

  override async save(folder: string): Promise<void> {
    await super.save(folder);
    await saveEntityAttention(this.attention, folder);
  }
}
