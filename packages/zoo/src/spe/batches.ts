import { plainDocument, sentencesOf } from 'keplm/corpus';
import type { Document, Random } from 'keplm/core';
import { packTightly, type EncoderInputs, type Packer } from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { layOutSpans, PARTS, rawWords, splitWords, type Framer, type SpanLayout, type SplitWords } from 'keplm/tasks';
import { paddedIndexes, passShapeOf, windowsWithin } from '../shared';
import type { SpeSettings } from './settings';
import { drawViews, SIDES, type Sentence, type View } from './views';

type Indexes = HostTensor<Int32Array>;
type Weights = HostTensor<Float32Array>;

/** All that the vector of each view's pair is made from. View `n` has the spans from `PARTS * n`. */
export interface PairFeeds {
  inputs: EncoderInputs;
  spans: SpanLayout;
  /** [views]: where each starts. */
  starts: Indexes;
}

export interface ViewPass {
  /** Each has its place among the step's views, where a sentence's two follow each other. */
  views: (View & { place: number })[];
  pairs: PairFeeds;
  /** Each list has a slot for each target. `weights` make the step's loss the mean of its two sides' means. */
  tokens: { firsts: Indexes; ranks: Indexes; labels: Indexes; weights: Weights };
  shuffles: { spans: Indexes; labels: Indexes; weights: Weights };
}

/** Slots for hidden pieces come in multiples of this. */
const PIECE_SLOTS = 32;

/** The examples of a document: the bare text of each sentence that has two words, divided if it is long. */
export const sentencesWithin = (document: Document, maxLength: number): Document[] =>
  sentencesOf(document)
    .flatMap((sentence) => windowsWithin(sentence, maxLength))
    .flatMap(({ text }) => (rawWords(text).length > 1 ? plainDocument(text) : []));

function sentenceOf(framer: Framer, text: SplitWords): Sentence {
  const { ids, sources } = framer.whole([text]);
  const [start, end] = [sources.findIndex(Boolean), sources.findLastIndex(Boolean) + 1];
  const firsts = text.firsts.flatMap((first) => (first >= 0 && start + first < end ? start + first : []));
  const words = firsts.map((first, word) => ids.slice(first, firsts[word + 1] ?? end));
  return { before: ids.slice(0, start), words, after: ids.slice(end) };
}

/** What one target of each side weighs. */
function sharesOf(views: readonly View[], kind: 'pieces' | 'shuffles'): number[] {
  const sides = Object.values(SIDES);
  const countOf = (side: number): number =>
    views.reduce((sum, view) => sum + (view.side === side ? view[kind].length : 0), 0);
  return sides.map((side) => 1 / (sides.length * countOf(side)));
}

function columnsOf<Name extends string>(
  names: Name[],
  targets: Record<Name | 'weight', number>[],
  slots: number,
): Record<Name, Indexes> & { weights: Weights } {
  const column = (name: Name | 'weight'): number[] => targets.map((target) => target[name]);
  const weights = hostTensor(new Float32Array(slots));
  weights.data.set(column('weight'));
  const lists = Object.fromEntries(names.map((name) => [name, paddedIndexes(column(name), slots)]));
  return { ...(lists as Record<Name, Indexes>), weights };
}

function passOf(packer: Packer, indexes: number[], all: View[], maxLength: number): ViewPass {
  const views = indexes.map((place) => ({ ...all[place], place }));
  const starts = packer.spans.map(({ start }) => start);
  const parts = views.flatMap((view, at) => {
    const states = view.firsts.map((first) => starts[at] + first);
    return view.parts.map((part) => ({ ...part, states }));
  });
  const spans = layOutSpans(parts, maxLength);
  const slots = Math.floor(spans.spans.shape[0] / PARTS);
  const shares = { pieces: sharesOf(all, 'pieces'), shuffles: sharesOf(all, 'shuffles') };
  const tokens = views.flatMap(({ pieces, side }, at) =>
    pieces.map(({ first, rank, id }) => ({
      firsts: starts[at] + first,
      ranks: rank,
      labels: id,
      weight: shares.pieces[side],
    })),
  );
  const shuffles = views.flatMap(({ shuffles, side }, at) =>
    shuffles.map(({ part, order }) => ({ spans: PARTS * at + part, labels: order, weight: shares.shuffles[side] })),
  );
  const tokenSlots = PIECE_SLOTS * Math.max(1, Math.ceil(tokens.length / PIECE_SLOTS));
  return {
    views,
    pairs: { inputs: packer.inputs(), spans, starts: paddedIndexes(starts, slots) },
    tokens: columnsOf(['firsts', 'ranks', 'labels'], tokens, tokenSlots),
    shuffles: columnsOf(['spans', 'labels'], shuffles, 2 * slots),
  };
}

/** Draws afresh each time. Words are divided as the joint task divides running text. */
export async function viewPasses(
  documents: readonly Document[],
  framer: Framer,
  settings: SpeSettings,
  random: Random,
): Promise<ViewPass[]> {
  const sentences = documents.map(({ text }) => rawWords(text));
  const texts = await splitWords(framer, sentences);
  const views = texts.flatMap((text) => drawViews(sentenceOf(framer, text), framer.tokenizer.maskId!, random));
  return Array.from(packTightly(views, passShapeOf(settings)), ({ packer, indexes }) =>
    passOf(packer, indexes, views, settings.maxLength),
  );
}
