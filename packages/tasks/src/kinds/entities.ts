// What the heads of `tag` share: the types of a file's entities, and how found entities are shown and scored.
import { spanMetrics, taggedSpans, type TaggedSpan } from 'keplm/evaluation';
import type { TaggedSentence } from '../files/tagged';
import { sortedLabels, type Labels } from '../labels';
import type { Scored, Task } from '../task';
import { joinWords } from './words';

export const entityTypesIn = (examples: readonly TaggedSentence[]): string[] =>
  sortedLabels(examples.flatMap(({ tags }) => taggedSpans(tags!).map(({ type }) => type)));

/** A sentence's entities, each with its type's place among `types`. An unlabelled sentence has none. */
export const goldEntities = (
  { tags = [], lines, at }: TaggedSentence,
  types: Labels,
): (TaggedSpan & { label: number })[] =>
  taggedSpans(tags).map((span) => ({
    ...span,
    label: types.indexOf(span.type, { ...at, line: lines?.[span.start] ?? at.line }),
  }));

/** BIO tags for a sentence of `length` words. Of entities that overlap, that with the highest score is kept. */
export function tagsOfBest(length: number, found: readonly (TaggedSpan & { score: number })[]): string[] {
  const tags = new Array<string>(length).fill('O');
  for (const { type, start, end } of found.toSorted((a, b) => b.score - a.score))
    if (tags.slice(start, end).every((tag) => tag === 'O')) tags.fill(`I-${type}`, start, end)[start] = `B-${type}`;
  return tags;
}

/** The decoding and the metrics of a head that gives each word a tag. */
export function taggingResults<Data>(
  tagsOf: (scored: Scored<TaggedSentence, Data>) => string[],
): Pick<Task<TaggedSentence, Data>, 'metric' | 'decide' | 'measure'> {
  return {
    metric: 'f1',
    decide: (scored) =>
      scored.map((each) => {
        const [prediction, { words }] = [tagsOf(each), each.example];
        const entities = taggedSpans(prediction).map((span) => ({
          ...span,
          text: joinWords(words.slice(span.start, span.end)),
        }));
        return { prediction, words, entities };
      }),
    measure: (scored) =>
      spanMetrics(
        scored.map(({ example }) => taggedSpans(example.tags!)),
        scored.map((each) => taggedSpans(tagsOf(each))),
      ),
  };
}
