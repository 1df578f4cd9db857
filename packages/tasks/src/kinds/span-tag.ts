import * as tf from '@tensorflow/tfjs';
import { KgError, type TextSpan } from 'keplm/core';
import { hostTensor, Parameter, type Feeds, type HostTensor } from 'keplm/engine';
import { taggedSpans } from 'keplm/evaluation';
import { readTagged, type TaggedSentence } from '../files/tagged';
import type { Frame, Window } from '../framer';
import { linearHead } from '../heads/linear-head';
import { classLoss } from '../heads/losses';
import { argMax, Labels } from '../labels';
import type { Head, Item, Scored, TaskKind, TaskParts } from '../task';
import { entityTypesIn, goldEntities, taggingResults, tagsOfBest } from './entities';
import { splitWords, wordsOwnedBy, type SplitWords } from './words';

/** Spans that are read together, a row each. */
interface Candidates {
  /** Each one's first word, and the word after its last. */
  starts: Int32Array;
  ends: Int32Array;
  /** 0 for no entity, and otherwise one more than the type's place. */
  classes: number[];
  /** The item's states that make up the rows. */
  picks: Int32Array;
}

interface Candidate {
  words: TextSpan;
  tokens: TextSpan;
}

/** Of the training entities, by default. A few very long ones would multiply every sentence's candidates. */
const COVERED_SHARE = 0.995;
/** Where each span takes a position of its own. */
const SPANS_IN_A_FRAME = 128;
/** Log-odds of a type before training: for one word, and less for each further one. Nearly no span is an entity. */
const PRIOR = { oneWord: -4, perWord: -0.7 };

function usualMaxSpan(examples: readonly TaggedSentence[]): number {
  const widths = examples.flatMap(({ tags }) => taggedSpans(tags!).map(({ start, end }) => end - start));
  return widths.sort((a, b) => a - b)[Math.ceil(COVERED_SHARE * widths.length) - 1] ?? 1;
}

/** The spans that begin at one of `owned` and whose words all begin in the window. Tokens count from `shift`. */
function candidatesIn(
  { firsts, pieces }: SplitWords,
  owned: readonly number[],
  { window, shift }: { window: Window; shift: number },
  maxSpan: number,
): Candidate[] {
  const pieceAfter = (word: number): number => {
    let next = word + 1;
    while (firsts[next] < 0) next++;
    return Math.min(window.end, firsts[next] ?? pieces.length);
  };
  return owned.flatMap((start) => {
    const found: Candidate[] = [];
    for (let last = start; last < start + maxSpan && firsts[last] < window.end; last++) {
      const tokens = { start: firsts[start] + shift, end: pieceAfter(last) + shift };
      if (firsts[last] >= 0) found.push({ words: { start, end: last + 1 }, tokens });
    }
    return found;
  });
}

/** In order, and as even as can be. The same sentence is always grouped alike, since a group's spans see each other. */
function inGroups<Of>(all: Of[], most: number): Of[][] {
  const count = Math.max(1, Math.ceil(all.length / most));
  const bound = (group: number): number => Math.floor((group * all.length) / count);
  return Array.from({ length: count }, (_, group) => all.slice(bound(group), bound(group + 1)));
}

function itemOf(frame: Frame, group: Candidate[], classes: number[], hasSpanStates = false): Item<Candidates> {
  const edges = group.map(({ tokens }) => [tokens.start, tokens.end - 1]);
  const read = [...new Set(edges.flat())];
  const stateOf = new Map(read.map((token, state) => [token, state]));
  const picks = edges.flatMap((tokens, row) => [
    ...tokens.map((token) => stateOf.get(token)!),
    ...(hasSpanStates ? [read.length + row] : []),
  ]);
  return {
    frames: [{ ...frame, read, spans: hasSpanStates ? group.map(({ tokens }) => tokens) : [] }],
    rows: group.length,
    terms: group.length,
    data: {
      starts: Int32Array.from(group, ({ words }) => words.start),
      ends: Int32Array.from(group, ({ words }) => words.end),
      classes,
      picks: Int32Array.from(picks),
    },
  };
}

/**
 * A linear layer, and a bias for each width. Without that, a span from the start of one name to the end of the next
 * would score as the names themselves do.
 */
function spanHead(
  parts: TaskParts,
  outputs: number,
  maxSpan: number,
): Head<Candidates, { rows: Feeds; widths: HostTensor<Int32Array> }> {
  const linear: Head<Candidates> = linearHead(parts, {
    arity: parts.backbone.hasSpanStates ? 3 : 2,
    picks: ({ data }) => data.picks,
    outputs,
    loss: classLoss(({ classes }: Candidates) => classes),
  });
  const byWidth = new Parameter('head.widths', [maxSpan, outputs], {
    decays: false,
    rateScale: parts.settings.headRate,
  });
  for (let more = 0; more < maxSpan; more++)
    byWidth.data.fill(PRIOR.oneWord + more * PRIOR.perWord, more * outputs + 1, (more + 1) * outputs);
  return {
    ...linear,
    parameters: [...linear.parameters, byWidth],
    feeds(items, slots) {
      const widths = new Int32Array(slots.rows);
      for (const { data, firstRow } of items)
        data.starts.forEach((start, row) => (widths[firstRow + row] = data.ends[row] - start - 1));
      return { rows: linear.feeds(items, slots), widths: hostTensor(widths) };
    },
    outputs: (states, { rows, widths }) => tf.add(linear.outputs(states, rows), tf.gather(byWidth.read(), widths)),
  };
}

/**
 * Classifies every short run of words from its first and last piece, and from the backbone's own state for it if there
 * is one (Yamada et al., 2020).
 */
export const spanTag: TaskKind<TaggedSentence, Candidates> = {
  defaults: { batchSize: 8, epochs: 5 },
  takes: ['labels', 'maxSpan'],
  read: readTagged,
  survey: (examples, given) => ({
    labels: given.labels ?? entityTypesIn(examples),
    maxSpan: given.maxSpan ?? usualMaxSpan(examples),
  }),
  create(parts) {
    const { framer, backbone, settings } = parts;
    const { maxSpan = 0, maxLength } = settings;
    if (!Number.isInteger(maxSpan) || maxSpan < 1 || maxSpan > maxLength)
      throw new KgError('KG_USAGE', `--max-span cannot be ${maxSpan}`, `Give a whole number from 1 to ${maxLength}`);
    const types = new Labels(settings.labels, 1);
    const outputs = types.names.length + 1;

    function itemsOf(example: TaggedSentence, text: SplitWords): Item<Candidates>[] {
      const keyOf = ({ start, end }: TextSpan): string => `${start} ${end}`;
      const gold = new Map(goldEntities(example, types).map((span) => [keyOf(span), span.label + 1]));
      const windows = framer.windows(text);
      const stretches = windows.map(({ window }) => window.own);
      return wordsOwnedBy(stretches, text.firsts).flatMap((owned, at) => {
        const candidates = candidatesIn(text, owned, windows[at], maxSpan);
        return inGroups(candidates, backbone.hasSpanStates ? SPANS_IN_A_FRAME : Infinity).map((group) => {
          const classes = group.map(({ words }) => gold.get(keyOf(words)) ?? 0);
          return itemOf(windows[at].frame, group, classes, backbone.hasSpanStates);
        });
      });
    }

    function tagsOf({ example, items }: Scored<TaggedSentence, Candidates>): string[] {
      const found = items.flatMap(({ data: { starts, ends }, outputs: all }) =>
        [...starts].flatMap((start, row) => {
          const logits = all.subarray(row * outputs, (row + 1) * outputs);
          const best = argMax(logits);
          return best === 0
            ? []
            : [{ type: types.names[best - 1], start, end: ends[row], score: logits[best] - logits[0] }];
        }),
      );
      return tagsOfBest(example.words.length, found);
    }

    return {
      head: spanHead(parts, outputs, maxSpan),
      ...taggingResults(tagsOf),
      async items(examples) {
        const sentences = examples.map(({ words }) => words);
        return (await splitWords(framer, sentences)).map((text, at) => itemsOf(examples[at], text));
      },
    };
  },
};
