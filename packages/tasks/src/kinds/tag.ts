import { readTagged, type TaggedSentence } from '../files/tagged';
import { linearHead } from '../heads/linear-head';
import { classLoss } from '../heads/losses';
import { argMax, Labels } from '../labels';
import type { Scored, TaskKind } from '../task';
import { entityTypesIn, taggingResults } from './entities';
import { splitWords, wordWindows } from './words';

/** The words that a window tags, and their gold classes. */
interface WindowWords {
  words: number[];
  classes: number[];
}

/** A linear layer on each word's first piece. A long sentence is read in windows, each word in the best for it. */
export const tag: TaskKind<TaggedSentence, WindowWords> = {
  defaults: { batchSize: 16, epochs: 5 },
  takes: ['labels'],
  read: readTagged,
  survey(examples) {
    const prefixes = examples.some(({ tags }) => tags!.some((tag) => /^[ES]/.test(tag))) ? 'BIES' : 'BI';
    const types = entityTypesIn(examples);
    return { labels: ['O', ...types.flatMap((type) => [...prefixes].map((prefix) => `${prefix}-${type}`))] };
  },
  create(parts) {
    const { framer } = parts;
    const labels = new Labels(parts.settings.labels);
    const { names } = labels;

    function tagsOf({ example, items }: Scored<TaggedSentence, WindowWords>): string[] {
      const tags = example.words.map(() => 'O');
      for (const { data, outputs } of items)
        data.words.forEach((word, row) => {
          tags[word] = names[argMax(outputs.subarray(row * names.length, (row + 1) * names.length))];
        });
      return tags;
    }

    return {
      head: linearHead(parts, { outputs: names.length, loss: classLoss(({ classes }: WindowWords) => classes) }),
      ...taggingResults(tagsOf),
      async items(examples) {
        const texts = await splitWords(
          framer,
          examples.map(({ words }) => words),
        );
        return examples.map(({ tags, lines, at }, index) => {
          const gold = tags?.map((tag, word) => labels.indexOf(tag, { ...at, line: lines?.[word] ?? at.line }));
          return wordWindows(framer, texts[index]).map(({ frame, words }) => {
            const classes = gold ? words.map((word) => gold[word]) : [];
            return { frames: [frame], rows: words.length, terms: words.length, data: { words, classes } };
          });
        });
      },
    };
  },
};
