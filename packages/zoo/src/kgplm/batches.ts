import { range, type Document, type Random, type TextSpan } from 'keplm/core';
import type { Encoder, MaskedBatch } from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import {
  averageOver,
  packWindows,
  paddedIndexes,
  paddedWeights,
  passShapeOf,
  roundUp,
  tokenizeWindows,
  type PackedWindows,
  type TokenWindow,
} from '../shared';
import type { ReplacementPool } from './pool';
import { samplingNoise } from './sample';
import type { KgplmSettings } from './settings';
import {
  budgetOf,
  chooseSpans,
  CORRUPTED_SHARE,
  knowledgeSpans,
  lengthOf,
  plainWords,
  takeWithin,
  toFalsify,
} from './spans';

export interface KgplmBatch {
  /** What the generator reads. */
  masked: MaskedBatch;
  /** [picks]: 1 for a mention's token, and 0 for another word's. */
  inMention: HostTensor<Float32Array>;
  /** [rows, length] */
  original: HostTensor<Int32Array>;
  /** [rows, length]: what the discriminator reads. In the pipeline, as places in `original` followed by the samples. */
  replaced: HostTensor<Int32Array>;
  /** The pipeline's, for its samples. */
  noise?: HostTensor<Float32Array>;
  /** The mentions' tokens, which the discriminator judges. Each is [judged]. */
  judged: {
    positions: HostTensor<Int32Array>;
    /** The same for the tokens of one mention, and below `judged`. */
    spans: HostTensor<Int32Array>;
    /** 1 in a mention that was written over. The generator may have written the truth. */
    overwritten: HostTensor<Float32Array>;
    weights: HostTensor<Float32Array>;
  };
}

/** Lists grow in steps of these shares of a pass's tokens, so that shapes repeat. Doubling would waste costly logits. */
const SLOT_STEPS = { picks: CORRUPTED_SHARE / 3, judged: 1 / 4 };

const roundedUp = (count: number, step: number): number => roundUp(Math.max(1, count), Math.ceil(step));

const placesOf = (span: TextSpan, offset: number): number[] =>
  Array.from({ length: lengthOf(span) }, (_, at) => offset + span.start + at);

/** Makes the passes of a step: for two towers if there is a pool, and otherwise for the pipeline. */
export class BatchBuilder {
  constructor(
    private readonly encoder: Encoder,
    private readonly settings: Pick<KgplmSettings, 'maxLength' | 'batchTokens'>,
    private readonly pool?: ReplacementPool,
  ) {}

  /** Each of the passes' two losses adds up to a mean over the step. */
  async build(documents: Document[], random: Random): Promise<KgplmBatch[]> {
    const windows = await tokenizeWindows(documents, this.encoder.tokenizer, this.settings.maxLength);
    const passes = packWindows(windows, passShapeOf(this.settings)).map((packed) => this.passOf(packed, random));
    averageOver(passes.map(({ masked }) => masked.weights));
    averageOver(passes.map(({ judged }) => judged.weights));
    return passes;
  }

  private passOf({ packer, placed }: PackedWindows<TokenWindow>, random: Random): KgplmBatch {
    const { pool } = this;
    const { tokenizer, bert } = this.encoder;
    const inputs = packer.inputs();
    const { data: ids, shape } = inputs.tokenIds;
    const original = ids.slice();
    const replaced = pool ? ids.slice() : range(ids.length);
    const picks: { place: number; inMention: boolean }[] = [];
    const judged: { place: number; span: number; overwritten: boolean }[] = [];

    function hide(places: number[], inMention: boolean): void {
      const draw = inMention ? 0 : random.next();
      for (const place of places) {
        picks.push({ place, inMention });
        if (draw < 0.9) ids[place] = draw < 0.8 ? tokenizer.maskId! : random.below(tokenizer.size);
      }
    }

    for (const { window, offset } of placed) {
      const [spans, budget] = [knowledgeSpans(window, tokenizer), budgetOf(window, tokenizer)];
      const hidden = chooseSpans(spans, budget, random);
      const falsified = toFalsify(pool ? chooseSpans(spans, budget, random) : hidden, spans, random);
      for (const own of spans) {
        const places = placesOf(own, offset);
        const samples = places.map((_, at) => ids.length + picks.length + at);
        const written = falsified.includes(own) ? (pool ? pool.draw(window, own, random) : samples) : undefined;
        if (written) replaced.set(written, places[0]);
        if (hidden.includes(own)) hide(places, true);
        const span = judged.length;
        for (const place of places) judged.push({ place, span, overwritten: written !== undefined });
      }
      const left = hidden.reduce((rest, span) => rest - lengthOf(span), budget);
      for (const word of takeWithin(plainWords(window, tokenizer), left, random)) hide(placesOf(word, offset), false);
    }

    const pickSlots = roundedUp(picks.length, SLOT_STEPS.picks * ids.length);
    const judgedSlots = roundedUp(judged.length, SLOT_STEPS.judged * ids.length);
    const column = <Row>(rows: Row[], slots: number, valueOf: (row: Row) => number): HostTensor<Int32Array> =>
      paddedIndexes(rows.map(valueOf), slots);
    const flags = ({ data }: HostTensor<Int32Array>): HostTensor<Float32Array> => hostTensor(Float32Array.from(data));
    return {
      masked: {
        inputs,
        positions: column(picks, pickSlots, ({ place }) => place),
        labels: column(picks, pickSlots, ({ place }) => original[place]),
        weights: paddedWeights(picks.length, pickSlots),
      },
      inMention: flags(column(picks, pickSlots, ({ inMention }) => +inMention)),
      original: hostTensor(original, shape),
      replaced: hostTensor(replaced, shape),
      noise: pool ? undefined : samplingNoise(pickSlots, bert.config.vocab_size, random),
      judged: {
        positions: column(judged, judgedSlots, ({ place }) => place),
        spans: column(judged, judgedSlots, ({ span }) => span),
        overwritten: flags(column(judged, judgedSlots, ({ overwritten }) => +overwritten)),
        weights: paddedWeights(judged.length, judgedSlots),
      },
    };
  }
}
