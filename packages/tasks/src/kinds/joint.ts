import { KgError, type TextSpan } from 'keplm/core';
import { labelSetMetrics, spanMetrics, taggedSpans } from 'keplm/evaluation';
import type { Metrics } from 'keplm/trainer';
import { readRelated, type Extraction, type RelatedSentence } from '../files/related';
import { badRecord } from '../files/source';
import { JointHead, OUTPUT, STAGES, type ByStage, type Candidates } from '../heads/joint-head';
import { labelsIn, sortedLabels } from '../labels';
import type { TaskSettings } from '../settings';
import { groupBy } from '../split';
import type { DecodingContext, Item, Scored, TaskKind } from '../task';
import { joinWords, splitWords, wordWindows, type SplitWords } from './words';

interface JointSettings extends TaskSettings {
  entityTypes: string[];
  /** Each is all that holds between two mentions: a line for each relation, after `>` or `<`. The first is empty. */
  pairClasses: string[];
}

/** `shown` lists the words that have states: those with a piece. */
type SentenceData = Candidates & { shown: number[] };
type ScoredSentence = Scored<RelatedSentence, SentenceData>;
type Likely<Of> = Of & { probability: number };
type Found = { [Key in keyof Extraction]: Likely<Extraction[Key][number]>[] };

const TAGS = ['O', 'B', 'I', 'E', 'S'];
/** In mentions. It keeps the pairs of a long list of names from growing as its square. */
const FARTHEST_PAIR = 24;
/** A sentence is one pass, and each of its pairs reads all its words. */
const MOST_TOKENS = 2048;

/** By `earlier later`, the indexes of two entities: their class, where they have a relation. */
function pairClassesOf({ relations }: Extraction): Map<string, string> {
  const lines = relations.map(({ head, tail, type }) => ({
    pair: `${Math.min(head, tail)} ${Math.max(head, tail)}`,
    line: (head < tail ? '>' : '<') + type,
  }));
  const classOf = (own: typeof lines): string => [...new Set(own.map(({ line }) => line))].sort().join('\n');
  return new Map(groupBy(lines, ({ pair }) => pair).map((own) => [own[0].pair, classOf(own)]));
}

/** Tags cannot nest, so of entities that overlap, the first is the one that is learned. */
function candidatesOf(sentence: Extraction, shown: number[], settings: JointSettings): SentenceData {
  const tags = shown.map(() => 0);
  const mentions: (TextSpan & { entity: number })[] = [];
  sentence.entities.forEach((span, entity) => {
    const [start, end] = [span.start, span.end].map((bound) => shown.filter((word) => word < bound).length);
    if (start === end || start < (mentions.at(-1)?.end ?? 0)) return;
    mentions.push({ start, end, entity });
    const letters = end - start === 1 ? 'S' : `B${'I'.repeat(end - start - 2)}E`;
    [...letters].forEach((letter, at) => (tags[start + at] = TAGS.indexOf(letter)));
  });
  const pairs = mentions.flatMap((_, first) =>
    mentions.slice(first + 1, first + 1 + FARTHEST_PAIR).map((_, gap): [number, number] => [first, first + 1 + gap]),
  );
  // Only held-out examples can have a class that training lacks. It is never predicted, and so counts as a miss.
  const indexIn = (names: string[], name = ''): number => Math.max(0, names.indexOf(name));
  const related = pairClassesOf(sentence);
  const types = mentions.map(({ entity }) => indexIn(settings.entityTypes, sentence.entities[entity].type));
  const relations = pairs.map((pair) =>
    indexIn(settings.pairClasses, related.get(pair.map((mention) => mentions[mention].entity).join(' '))),
  );
  return { shown, mentions, pairs, classes: { tags, types, relations } };
}

/** The likeliest class of each row. */
function choicesOf({ items: [{ data, outputs }] }: ScoredSentence): ByStage<Likely<{ best: number }>[]> {
  let row = 0;
  const [tags, types, relations] = STAGES.map((stage) =>
    data.classes[stage].map(() => {
      const at = OUTPUT.width * row++;
      return { best: outputs[at + OUTPUT.best], probability: outputs[at + OUTPUT.probability] };
    }),
  );
  return { tags, types, relations };
}

const inWords = ({ shown }: SentenceData, { start, end }: TextSpan): TextSpan => ({
  start: shown[start],
  end: shown[end - 1] + 1,
});

/** The sentence with the mentions that its tags make, in place of its own. */
function withTaggedMentions(scored: ScoredSentence): RelatedSentence {
  const spans = taggedSpans(choicesOf(scored).tags.map(({ best }) => TAGS[best]));
  const entities = spans.map((span) => ({ ...span, ...inWords(scored.items[0].data, span) }));
  return { ...scored.example, entities, relations: [] };
}

function foundIn(scored: ScoredSentence, { entityTypes, pairClasses }: JointSettings): Found {
  const [{ data }, { types, relations }] = [scored.items[0], choicesOf(scored)];
  return {
    entities: types.map(({ best, probability }, at) => ({
      ...inWords(data, data.mentions[at]),
      type: entityTypes[best],
      probability,
    })),
    relations: relations.flatMap(({ best, probability }, at) =>
      (pairClasses[best].match(/.+/g) ?? []).map((line) => {
        const [head, tail] = line[0] === '>' ? data.pairs[at] : data.pairs[at].toReversed();
        return { head, tail, type: line.slice(1), probability };
      }),
    ),
  };
}

/** Micro F1. A relation needs its label, its direction and both spans, and a strict one the entities' types too. */
export function jointMetrics(gold: readonly Extraction[], found: readonly Extraction[]): Metrics {
  const keysOf =
    (strict: boolean) =>
    ({ entities, relations }: Extraction): string[] => {
      const ends = entities.map(({ start, end, type }) => [start, end, strict && type]);
      return relations.map(({ head, tail, type }) => JSON.stringify([ends[head], ends[tail], type]));
    };
  const [goldEntities, foundEntities] = [gold, found].map((all) => all.map(({ entities }) => entities));
  const entity = spanMetrics(goldEntities, foundEntities);
  const [relation, strict] = [false, true].map((each) =>
    labelSetMetrics(gold.map(keysOf(each)), found.map(keysOf(each))),
  );
  return {
    f1: (entity.f1 + strict.f1) / 2,
    entityF1: entity.f1,
    relationF1: relation.f1,
    strictRelationF1: strict.f1,
    entityPrecision: entity.precision,
    entityRecall: entity.recall,
    relationPrecision: relation.precision,
    relationRecall: relation.recall,
  };
}

function survey(examples: readonly RelatedSentence[]): Partial<JointSettings> {
  const [entityTypes, labels] = (['entities', 'relations'] as const).map((key) =>
    labelsIn(examples.flatMap((example) => example[key].map(({ type }) => ({ label: type, at: example.at })))),
  );
  if (labels.length === 0)
    throw new KgError('KG_BAD_INPUT', 'No training sentence holds a relation', 'For entities alone, use the task tag');
  const pairClasses = sortedLabels(['', ...examples.flatMap((example) => [...pairClassesOf(example).values()])]);
  return { labels, entityTypes, pairClasses };
}

/** A sentence's entities and their relations. It learns from the true mentions, and predicts from those that it tags. */
export const joint: TaskKind<RelatedSentence, SentenceData> = {
  defaults: { batchSize: 16, epochs: 10 },
  takes: [],
  read: readRelated,
  survey,
  create(parts) {
    const { framer } = parts;
    const settings = parts.settings as JointSettings;
    /** A jackknife measures the same sentences many times. */
    const extracted = new WeakMap<ScoredSentence, Found>();

    function itemOf(example: RelatedSentence, text: SplitWords): Item<SentenceData> {
      const { length } = text.pieces;
      if (length > MOST_TOKENS)
        throw badRecord(example.at, `the sentence has ${length} tokens, and the limit is ${MOST_TOKENS}`, 'Divide it');
      const windows = wordWindows(framer, text);
      const [frames, shown] = [windows.map(({ frame }) => frame), windows.flatMap(({ words }) => words)];
      frames[0].read.unshift(0);
      const data = candidatesOf(example, shown, settings);
      const rows = shown.length + data.mentions.length + data.pairs.length;
      return { frames, rows, windowed: frames.length > 1, data };
    }

    async function extract(
      scored: ScoredSentence[],
      { score }: DecodingContext<RelatedSentence, SentenceData>,
    ): Promise<Found[]> {
      const waiting = scored
        .filter((each) => !extracted.has(each))
        .map((each) => ({ each, tagged: withTaggedMentions(each) }))
        .filter(({ tagged }) => tagged.entities.length > 0);
      const again = waiting.length > 0 ? await score(waiting.map(({ tagged }) => tagged)) : [];
      waiting.forEach(({ each }, at) => extracted.set(each, foundIn(again[at], settings)));
      return scored.map((each) => extracted.get(each) ?? { entities: [], relations: [] });
    }

    const classCounts = {
      tags: TAGS.length,
      types: settings.entityTypes.length,
      relations: settings.pairClasses.length,
    };
    return {
      head: new JointHead(parts, classCounts),
      metric: 'f1',
      async items(examples) {
        const sentences = examples.map(({ words }) => words);
        return (await splitWords(framer, sentences)).map((text, at) => [itemOf(examples[at], text)]);
      },
      decide: async (scored, context) =>
        (await extract(scored, context)).map(({ entities, relations }, at) => {
          const { words } = scored[at].example;
          const named = entities.map((each) => ({ ...each, text: joinWords(words.slice(each.start, each.end)) }));
          const facts = relations.map(({ head, tail, type }) => `${type}(${named[head].text}, ${named[tail].text})`);
          return { prediction: facts.join('; '), tokens: words, entities: named, relations };
        }),
      async measure(scored, context) {
        const gold = scored.map(({ example }) => example);
        return jointMetrics(gold, await extract(scored, context));
      },
    };
  },
};
