import type { Random } from 'keplm/core';
import { packTightly, slotsFor, type MaskedBatch, type Packer, type Tokenizer } from 'keplm/encoder';
import type { HostTensor } from 'keplm/engine';
import { averageOver, maskOutside, paddedIndexes, passShapeOf, spanShares } from '../shared';
import { contestFeeds, pairItems, relationContests, type ContestFeeds } from './contests';
import type { EricaWindow } from './examples';
import { shiftedBy, type Passage, type PassageMaker } from './passages';
import type { EricaSettings } from './settings';

/** A pass serves one of the two objectives. */
export interface EricaBatch {
  masked: MaskedBatch;
  /** [tokens]: where the mentions' tokens are in the pass, one mention after another. */
  mentionTokens: HostTensor<Int32Array>;
  /** [entities, tokens] */
  shares: HostTensor<Float32Array>;
  /** [pairs * 2]: each pair's head and tail. Present for relation discrimination, whose contests are among pairs. */
  pairs?: HostTensor<Int32Array>;
  contests: ContestFeeds;
}

/** The usual room in a pass. It doubles for text that is denser. */
const TOKENS_PER_ENTITY_SLOT = 10;
const TOKENS_OF_AN_ENTITY = 4;
/** Pairs are compared all with all, so their room is fixed. Facts fill it first. */
const TOKENS_PER_PAIR_SLOT = 3;

/** Each fact keeps its head, and takes another's relation and any other entity of its window as its tail. */
function withShuffledLabels(windows: readonly EricaWindow[], random: Random): EricaWindow[] {
  const relations = random.shuffle(windows.flatMap((window) => window.relations.map(({ relation }) => relation)));
  return windows.map((window) => {
    const { length } = window.entities;
    const dealt = window.relations.map(({ head }) => {
      return { head, relation: relations.pop()!, tail: (head + 1 + random.below(length - 1)) % length };
    });
    return { ...window, relations: dealt };
  });
}

export class BatchBuilder {
  constructor(
    private readonly passages: PassageMaker,
    private readonly tokenizer: Tokenizer,
    private readonly settings: Pick<EricaSettings, 'maxLength' | 'batchTokens' | 'negatives' | 'shuffleLabels'>,
  ) {}

  /** The passes of one step. The later half of the windows is asked about, less any that has no question. */
  async training(windows: EricaWindow[], random: Random): Promise<EricaBatch[]> {
    const splits = await this.passages.split(
      this.settings.shuffleLabels ? withShuffledLabels(windows, random) : windows,
    );
    // An even number, so that no two windows that were put together for a relation are parted.
    const half = 2 * Math.ceil(splits.length / 4);
    const [plain, asking]: Passage[][] = [[], []];
    for (const [at, split] of splits.entries()) {
      const asked = at < half ? undefined : await this.passages.asking(split, random);
      if (asked) asking.push(asked);
      else plain.push(this.passages.plain(split));
    }
    return [...this.passesOf(plain, random), ...this.passesOf(asking, random)];
  }

  /** Each window serves both objectives. */
  async heldOut(windows: EricaWindow[], random: Random): Promise<EricaBatch[]> {
    const splits = await this.passages.split(windows);
    const asking: Passage[] = [];
    for (const split of splits) {
      const asked = await this.passages.asking(split, random);
      if (asked) asking.push(asked);
    }
    const plain = splits.map((split) => this.passages.plain(split));
    return [...this.passesOf(plain, random), ...this.passesOf(asking, random)];
  }

  /** Each of their two losses adds up to a mean over the passages. */
  private passesOf(passages: Passage[], random: Random): EricaBatch[] {
    const packed = packTightly(passages, passShapeOf(this.settings));
    const passes = Array.from(packed, ({ packer }) => this.passOf(packer, random));
    averageOver(passes.map(({ masked }) => masked.weights));
    averageOver(passes.map(({ contests }) => contests.weights));
    return passes;
  }

  private passOf(packer: Packer, random: Random): EricaBatch {
    const passages = packer.texts as Passage[];
    const size = packer.shape.rows * packer.shape.length;
    const [tokens, firsts]: number[][] = [[], []];
    const spared = passages.flatMap(({ mentions, question }, at) =>
      [...mentions.flat(), ...(question ? [question] : [])].map((span) => shiftedBy(span, packer.spans[at].start)),
    );
    const groups: Passage['mentions'] = [];
    passages.forEach(({ mentions }, at) => {
      firsts.push(groups.length);
      for (const spans of mentions) {
        const listed = spans.map(({ start, end }) => {
          for (let token = start; token < end; token++) tokens.push(packer.spans[at].start + token);
          return { start: tokens.length - (end - start), end: tokens.length };
        });
        groups.push(listed);
      }
    });
    const needed = Math.max(groups.length, tokens.length / TOKENS_OF_AN_ENTITY);
    const slots = slotsFor(needed, Math.ceil(size / TOKENS_PER_ENTITY_SLOT));
    return {
      masked: maskOutside(packer, spared, this.tokenizer, random),
      mentionTokens: paddedIndexes(tokens, TOKENS_OF_AN_ENTITY * slots),
      shares: spanShares(groups, slots, TOKENS_OF_AN_ENTITY * slots),
      ...(passages[0].question
        ? { contests: questionFeeds(passages, firsts, slots) }
        : this.pairFeeds(passages, firsts, Math.ceil(size / TOKENS_PER_PAIR_SLOT), random)),
    };
  }

  private pairFeeds(
    passages: Passage[],
    firsts: number[],
    slots: number,
    random: Random,
  ): Pick<EricaBatch, 'pairs' | 'contests'> {
    const items = random
      .shuffle(passages.flatMap((passage, at) => pairItems(passage, firsts[at], random)))
      .sort((a, b) => Math.sign(b.relations.length) - Math.sign(a.relations.length))
      .slice(0, slots);
    const ends = items.flatMap(({ head, tail }) => [head, tail]);
    const contests = relationContests(items, this.settings.negatives, random);
    return { pairs: paddedIndexes(ends, 2 * slots), contests: contestFeeds(contests, slots) };
  }
}

/** `firsts` has the number of each passage's first entity in the pass. */
function questionFeeds(passages: Passage[], firsts: number[], slots: number): ContestFeeds {
  const contests = passages.map(({ question }, at) => {
    const { anchor, answer, rivals } = question!.contest;
    return { anchor: firsts[at] + anchor, answer: firsts[at] + answer, rivals: rivals.map((own) => firsts[at] + own) };
  });
  return contestFeeds(contests, slots);
}
