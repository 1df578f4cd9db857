import type { Document, Mention } from 'keplm/core';
import { sentencesOf } from 'keplm/corpus';
import type { Knowledge } from './knowledge';

const gap = ([head, tail]: Mention[]): number => Math.abs(head.start - tail.start);

function closestMentions({ mentions }: Document, head: number, tail: number): Mention[] {
  const [heads, tails] = [head, tail].map((entity) => mentions.filter((mention) => mention.entity === entity));
  return heads
    .flatMap((first) => tails.map((second) => [first, second]))
    .reduce((best, pair) => (gap(pair) < gap(best) ? pair : best));
}

/** The relation of two entities that one sentence names. */
export const factualKnowledge: Knowledge = {
  name: 'factual',
  examples: (document) =>
    (document.relations.length > 0 ? sentencesOf(document) : []).flatMap((sentence) =>
      sentence.relations
        .filter(({ head, tail }) => head !== tail)
        .map(({ head, relation, tail }) => ({
          text: sentence.text,
          marks: closestMentions(sentence, head, tail),
          label: relation,
        })),
    ),
};
