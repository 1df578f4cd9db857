import type { TextSpan } from 'keplm/core';
import { readTagged, type TaggedSentence } from '../files/tagged';
import {
  blankBoundaries,
  Boundaries,
  BOUNDARY_LOGITS,
  BOUNDARY_PRIOR,
  boundaryLosses,
  markBoundaries,
  queriesFor,
  type BoundaryTargets,
} from '../heads/boundaries';
import { linearHead } from '../heads/linear-head';
import type { Loss } from '../heads/losses';
import { Labels } from '../labels';
import type { Scored, TaskKind } from '../task';
import { entityTypesIn, goldEntities, taggingResults, tagsOfBest } from './entities';
import { splitWords, wordWindows } from './words';

/** One type's query before a window of a sentence. */
interface QueryWindow {
  label: number;
  /** Those that the window answers for. Each has a row. */
  words: number[];
  /** The whole sentence's entities of the type. */
  spans: TextSpan[];
}

const loss: Loss<QueryWindow, BoundaryTargets> = {
  targets(items, slots) {
    const targets = blankBoundaries(slots.rows);
    for (const { data, firstRow } of items) markBoundaries(targets, data.words, data.spans, (at) => firstRow + at);
    return targets;
  },
  losses: boundaryLosses,
};

/** NER as reading comprehension: a sentence is read once for each type, after a query that describes it. */
export const mrcTag: TaskKind<TaggedSentence, QueryWindow> = {
  defaults: { batchSize: 8, epochs: 5 },
  takes: ['labels', 'query'],
  read: readTagged,
  survey: (examples) => ({ labels: entityTypesIn(examples) }),
  create(parts) {
    const { framer, settings } = parts;
    const types = new Labels(settings.labels, 1);
    const queryTexts = queriesFor(types.names, settings.query);
    const head = linearHead(parts, { outputs: BOUNDARY_LOGITS, loss });
    head.parameters[1].data.set(BOUNDARY_PRIOR);

    function tagsOf({ example: { words }, items }: Scored<TaggedSentence, QueryWindow>): string[] {
      const byType = types.names.map(() => new Boundaries(words.length));
      for (const { data, outputs } of items) byType[data.label].read(outputs, data.words, (at) => at);
      const found = byType.flatMap((boundaries, label) =>
        boundaries.spans().map((span) => ({ ...span, type: types.names[label], score: boundaries.scoreOf(span) })),
      );
      return tagsOfBest(words.length, found);
    }

    return {
      head,
      ...taggingResults(tagsOf),
      async items(examples) {
        const queries = await framer.split(queryTexts);
        const texts = await splitWords(
          framer,
          examples.map(({ words }) => words),
        );
        return examples.map((example, index) => {
          const gold = goldEntities(example, types);
          return queries.flatMap((query, label) => {
            const spans = gold.filter((entity) => entity.label === label);
            return wordWindows(framer, texts[index], query).map(({ frame, words }, _, { length }) => ({
              windowed: length > 1,
              frames: [frame],
              rows: words.length,
              terms: words.length,
              data: { label, words, spans },
            }));
          });
        });
      },
    };
  },
};
