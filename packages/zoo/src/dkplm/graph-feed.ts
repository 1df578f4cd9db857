import type { Random } from 'keplm/core';
import { packAll, Packer, slotsFor, type EncoderInputs, type Span, type Tokenizer, type Tokens } from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { paddedIndexes, paddedWeights, roundUp, type Negatives, type Proposal } from '../shared';
import type { MentionFact } from './facts';
import { type Slots, type Targets } from './form';

/** The most tokens of a name that are decoded. */
export const DECODED_TOKENS = 8;

export interface GraphFeed extends Targets {
  /** Each distinct name and description of the pass, once. */
  texts: EncoderInputs;
  /** [3 * mentions, rows * length]: 1 at the tokens of each mention's other entity; then its relation; then its description. */
  members: HostTensor<Float32Array>;
  /** [mentions, 1]: -1 where the mention is the head, and 1 where it is the tail. */
  signs: HostTensor<Float32Array>;
  /** [targets]: each one's place in its name × mentions + its mention. */
  places: HostTensor<Int32Array>;
  negatives: Negatives;
}

/** SentencePiece puts it before most Chinese names, and guessing it would pass for knowledge. */
const BARE_SPACE = '▁';

export const decodedTokensOf = ({ ids }: Tokens, tokenizer: Tokenizer): number[] =>
  ids.filter((id) => !tokenizer.specialIds.has(id) && tokenizer.tokenOf(id) !== BARE_SPACE).slice(0, DECODED_TOKENS);

/** Rounds up to one of four sizes in each doubling, and by at least two rows, so that shapes repeat. */
function usualRows(rows: number): number {
  const step = Math.max(2, 2 ** (Math.floor(Math.log2(rows)) - 2));
  return roundUp(rows, step);
}

/** All the texts in one batch, with the span of each. */
function packTogether(texts: Tokens[], length: number): { packer: Packer; spans: Span[] } {
  const [roomy] = packAll(texts, { rows: texts.length, length });
  const lastStart = Math.max(0, ...(roomy?.packer.spans.map(({ start }) => start) ?? []));
  const packer = new Packer({ rows: usualRows(1 + Math.floor(lastStart / length)), length });
  const spans: Span[] = [];
  for (const index of roomy?.indexes ?? []) {
    packer.add(texts[index]);
    spans[index] = packer.spans.at(-1)!;
  }
  return { packer, spans };
}

export interface GraphFeedParts {
  tokenizer: Tokenizer;
  /** Of a name or a description, at most. */
  length: number;
  proposal: Proposal;
  negatives: number;
}

export async function graphFeed(
  facts: MentionFact[],
  { mentions, tokens }: Slots,
  { tokenizer, length, proposal, negatives }: GraphFeedParts,
  random: Random,
): Promise<{ feed: GraphFeed; encoded: number }> {
  const textsOf = ({ other, relation, description }: MentionFact): string[] => [other, relation, description];
  const distinct = [...new Set(facts.flatMap(textsOf))].filter(Boolean);
  const indexes = new Map(distinct.map((text, index) => [text, index]));
  const texts = await tokenizer.encode(distinct, length);
  const { packer, spans } = packTogether(texts, length);
  const size = packer.shape.rows * length;
  const members = hostTensor(new Float32Array(3 * mentions * size), [3 * mentions, size]);
  const signs = hostTensor(new Float32Array(mentions), [mentions, 1]);
  const [wanted, places]: number[][] = [[], []];
  facts.forEach((fact, mention) => {
    signs.data[mention] = fact.isHead ? -1 : 1;
    textsOf(fact).forEach((text, role) => {
      if (!text) return;
      const span = spans[indexes.get(text)!];
      const start = (role * mentions + mention) * size + span.start;
      members.data.fill(1, start, start + span.length);
    });
    decodedTokensOf(texts[indexes.get(fact.other)!], tokenizer).forEach((id, place) => {
      wanted.push(id);
      places.push(place * mentions + mention);
    });
  });
  const slots = slotsFor(wanted.length, tokens);
  const targets = paddedIndexes(wanted, slots);
  const feed = {
    texts: packer.inputs(),
    members,
    signs,
    places: paddedIndexes(places, slots),
    targets,
    weights: paddedWeights(wanted.length, slots),
    negatives: proposal.draw(negatives, targets.data, random),
  };
  return { feed, encoded: spans.reduce((sum, span) => sum + span.length, 0) };
}
