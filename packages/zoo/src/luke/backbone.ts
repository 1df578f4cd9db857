import type * as tf from '@tensorflow/tfjs';
import { parametersOf, type Encoder, type Packer } from 'keplm/encoder';
import type { Parameter, Tensors } from 'keplm/engine';
import type { Backbone, Frame, Sequence } from 'keplm/tasks';
import { lukeInputs, withEntities, type EntitySequence, type LukeInputs } from './inputs';
import { markerIdsOf } from './markers';
import type { Luke } from './model';
import { saveLuke } from './save';

/** A relation's tail has other markers than its head. A span without markers begins with a token of the text. */
const isTail = ({ ids, sources, spans }: Frame, start: number): boolean =>
  sources[start] === undefined && ids[start] !== ids[spans[0].start];

/** Each span of a task becomes a hidden entity, whose state stands for it. A text with no span is read as by RoBERTa. */
export class LukeBackbone implements Backbone<Sequence & EntitySequence, LukeInputs> {
  readonly settings = { kind: 'luke' };
  readonly hasSpanStates = true;
  readonly encoder: Encoder;
  readonly width: number;
  readonly markerIds?: number[];

  constructor(private readonly luke: Luke) {
    this.encoder = luke.encoder;
    this.width = luke.encoder.bert.config.hidden_size;
    this.markerIds = markerIdsOf(luke.encoder.tokenizer);
  }

  get parameters(): Parameter[] {
    return parametersOf(this.encoder.bert, this.luke);
  }

  sequences(frames: readonly Frame[]): (Sequence & EntitySequence)[] {
    const { vocabulary } = this.luke.config;
    return frames.map((frame) => {
      const { ids, segmentIds, spans } = frame;
      const entities = spans.map(({ start, end }) => ({
        start,
        end,
        id: vocabulary.rowOf(isTail(frame, start) ? '[MASK2]' : '[MASK]'),
      }));
      const spanPlaces = spans.map((_, at) => ids.length + at);
      return { ...withEntities({ ids, segmentIds }, entities, this.encoder.tokenizer), spanPlaces };
    });
  }

  feeds(packer: Packer, sequences: readonly EntitySequence[]): LukeInputs {
    return lukeInputs(packer, sequences);
  }

  states(feeds: Tensors<LukeInputs>, read: tf.Tensor): tf.Tensor {
    return this.luke.encode(feeds, read);
  }

  save(folder: string): Promise<void> {
    return saveLuke(this.luke, folder);
  }
}
