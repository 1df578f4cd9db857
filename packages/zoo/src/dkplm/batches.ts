import type { Document, Random } from 'keplm/core';
import { slotsFor, type MaskedBatch, type Tokenizer } from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import {
  averageOver,
  maskOutside,
  packWindows,
  paddedIndexes,
  passShapeOf,
  tokenizeWindows,
  type PackedWindows,
} from '../shared';
import { type Injection, type KnowledgeForm, type Targets } from './form';
import type { DkplmSettings } from './settings';

export interface DkplmBatch<Feed> {
  masked: MaskedBatch;
  /** [picks]: a number shared by the picks that were hidden together. */
  units: HostTensor<Int32Array>;
  /** [rows * length, mentions]: 1 where a mention's pseudo token replaces the word. */
  spread: HostTensor<Float32Array>;
  /** [tokens]: where the mentions' tokens are in the pass, one mention after another. */
  spanTokens: HostTensor<Int32Array>;
  /** [mentions, tokens]: 1 where that token is the mention's. */
  spans: HostTensor<Float32Array>;
  knowledge: Feed;
}

/** Tokens that the encoder has read, padding aside. */
export interface EncodedTokens {
  text: number;
  /** Names and descriptions. */
  knowledge: number;
}

/** The usual room in a pass. It doubles for text that is denser. */
const TOKENS_PER_MENTION_SLOT = 16;
const TOKENS_OF_A_MENTION = 4;

interface InjectedWindow<Fact> {
  ids: number[];
  words?: (number | null)[];
  injections: (Injection<Fact> & { start: number })[];
}

function unitsOf(
  { positions }: MaskedBatch,
  { placed }: PackedWindows<InjectedWindow<unknown>>,
): HostTensor<Int32Array> {
  const continuing = new Set<number>();
  for (const { window, offset } of placed)
    window.words?.forEach((word, at, words) => word === words[at - 1] && continuing.add(offset + at));
  const units = new Int32Array(positions.data.length);
  positions.data.forEach((position, pick, all) => {
    units[pick] = continuing.has(position) && all[pick - 1] === position - 1 ? units[pick - 1] : pick;
  });
  return hostTensor(units);
}

export class BatchBuilder<Fact, Feed extends Targets> {
  /** In training passes. It only reports: no batch depends on it. */
  readonly encoded: EncodedTokens = { text: 0, knowledge: 0 };

  constructor(
    private readonly form: KnowledgeForm<Fact, Feed>,
    private readonly tokenizer: Tokenizer,
    private readonly settings: Pick<DkplmSettings, 'maxLength' | 'batchTokens' | 'wholeWord'>,
  ) {}

  /** The passes of one step. Each of their two losses adds up to a mean over the step. */
  async build(documents: Document[], random: Random, heldOut = false): Promise<DkplmBatch<Feed>[]> {
    const windows = await this.windowsOf(documents, random, heldOut);
    const passes: DkplmBatch<Feed>[] = [];
    for (const packed of packWindows(windows, passShapeOf(this.settings))) {
      const { pass, encoded } = await this.passOf(packed, random);
      passes.push(pass);
      if (heldOut) continue;
      this.encoded.knowledge += encoded;
      for (const { length } of packed.packer.spans) this.encoded.text += length;
    }
    averageOver(passes.map(({ masked }) => masked.weights));
    averageOver(passes.map(({ knowledge }) => knowledge.weights));
    return passes;
  }

  private async windowsOf(documents: Document[], random: Random, heldOut: boolean): Promise<InjectedWindow<Fact>[]> {
    const { maxLength, wholeWord } = this.settings;
    const facts = await this.form.choose(documents, random, heldOut);
    return (await tokenizeWindows(documents, this.tokenizer, maxLength)).map(({ ids, words, mentions }, at) => {
      let free = 0;
      const injections = mentions.flatMap(({ start, end, mention }) => {
        const fact = facts[at][mention];
        // One token may reach into two mentions.
        if (fact === undefined || start < free) return [];
        free = end;
        return [{ fact, start, tokenIds: ids.slice(start, end) }];
      });
      return { ids, words: wholeWord ? words : undefined, injections };
    });
  }

  private async passOf(
    packed: PackedWindows<InjectedWindow<Fact>>,
    random: Random,
  ): Promise<{ pass: DkplmBatch<Feed>; encoded: number }> {
    const { packer, placed } = packed;
    const size = packer.shape.rows * packer.shape.length;
    const injections = placed.flatMap(({ window, offset }) =>
      window.injections.map((own) => ({
        ...own,
        start: offset + own.start,
        end: offset + own.start + own.tokenIds.length,
      })),
    );
    const places = injections.flatMap(({ start, tokenIds }, mention) => tokenIds.map((_, at) => [start + at, mention]));
    const needed = Math.max(injections.length, places.length / TOKENS_OF_A_MENTION);
    const mentions = slotsFor(needed, Math.ceil(size / TOKENS_PER_MENTION_SLOT));
    const tokens = TOKENS_OF_A_MENTION * mentions;
    const spread = hostTensor(new Float32Array(size * mentions), [size, mentions]);
    const spans = hostTensor(new Float32Array(mentions * tokens), [mentions, tokens]);
    places.forEach(([place, mention], token) => {
      spread.data[place * mentions + mention] = 1;
      spans.data[mention * tokens + token] = 1;
    });
    const spanTokens = paddedIndexes(
      places.map(([place]) => place),
      tokens,
    );
    const masked = maskOutside(packer, injections, this.tokenizer, random);
    const { feed: knowledge, encoded } = await this.form.feed(injections, { mentions, tokens }, random);
    return { pass: { masked, units: unitsOf(masked, packed), spread, spanTokens, spans, knowledge }, encoded };
  }
}
