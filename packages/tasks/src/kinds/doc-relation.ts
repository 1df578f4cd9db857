import type { Document, DocumentRelation, TextSpan } from 'keplm/core';
import { Parameter } from 'keplm/engine';
import { readAnnotatedDocuments, type AnnotatedDocument } from '../files/documents';
import { badRecord } from '../files/source';
import { piecesIn, type Frame, type SplitText } from '../framer';
import { Labels, labelsIn } from '../labels';
import type { Item, Scored, TaskKind, TaskParts } from '../task';
import { distanceBucket, pairHead, pairOf, rowOf, type EntityPairs } from './doc-relation-head';
import { bestThreshold, distinctFacts, factMetrics, spellingsOf } from './doc-relation-scores';

/** A document is one pass, whose memory grows with its windows and with the square of its entities. */
const MOST = { entities: 128, tokens: 8192 };

/** `start` and `end` count pieces. */
interface PieceMention extends TextSpan {
  entity: number;
}

const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));

function checkSize({ document, at }: AnnotatedDocument, { pieces }: SplitText): void {
  const sizes = { entities: document.entities.length, tokens: pieces.length };
  for (const what of ['entities', 'tokens'] as const)
    if (sizes[what] > MOST[what])
      throw badRecord(at, `the document has ${sizes[what]} ${what}, and the limit is ${MOST[what]}`, 'Divide it');
}

/** For each pair, by the nearest of its mentions, which are in order. */
function bucketsOf(mentions: readonly PieceMention[], entities: number): Uint8Array {
  const distances = new Array<number>(entities * (entities - 1)).fill(MOST.tokens);
  const latest = new Map<number, number>();
  for (const { entity, start } of mentions) {
    for (const [other, before] of latest) {
      if (other === entity || start - before >= Math.abs(distances[rowOf(other, entity, entities)])) continue;
      distances[rowOf(other, entity, entities)] = start - before;
      distances[rowOf(entity, other, entities)] = before - start;
    }
    latest.set(entity, start);
  }
  return Uint8Array.from(distances, distanceBucket);
}

/**
 * An entity is the mean of its mentions, in whichever windows they lie. A mention is the mean of its pieces, each from
 * the window that shows the most around it, or else the backbone's own state for it.
 */
function windowsOf(
  { framer, backbone }: TaskParts,
  text: SplitText,
  mentions: readonly PieceMention[],
  entities: number,
): { frames: Frame[]; parts: EntityPairs['parts'] } {
  const counts = new Array<number>(entities).fill(0);
  for (const { entity } of mentions) counts[entity]++;
  const parts: EntityPairs['parts'] = [];
  const frames = framer.windows(text).map(({ frame, window: { own, end: last }, shift }, window) => {
    // An entity with no piece, such as one that the text only implies, is read at the first token.
    counts.forEach((count, entity) => {
      if (window > 0 || count > 0) return;
      frame.read.push(0);
      parts.push({ entity, share: 1 });
    });
    for (const { entity, start, end } of mentions) {
      if (!backbone.hasSpanStates) {
        for (let piece = Math.max(start, own.start); piece < Math.min(end, own.end); piece++) {
          frame.read.push(piece + shift);
          parts.push({ entity, share: 1 / (counts[entity] * (end - start)) });
        }
      } else if (own.start <= start && start < own.end) {
        frame.spans.push({ start: start + shift, end: Math.min(end, last) + shift });
        parts.push({ entity, share: 1 / counts[entity] });
      }
    }
    return frame;
  });
  return { frames, parts };
}

/** A relation that the run never learnt has no cell, so it counts as missed. */
function cellsOf(document: Document, labels: readonly string[]): number[] {
  return distinctFacts(document).flatMap(({ head, relation, tail }) => {
    const label = labels.indexOf(relation);
    return label < 0 || head === tail ? [] : [rowOf(head, tail, document.entities.length) * labels.length + label];
  });
}

function itemsOf(parts: TaskParts, { document }: AnnotatedDocument, text: SplitText): Item<EntityPairs>[] {
  const entities = document.entities.length;
  if (entities < 2) return [];
  const mentions = document.mentions
    .map((mention) => ({ ...piecesIn(text.pieces, mention), entity: mention.entity }))
    .filter(({ start, end }) => end > start);
  const { frames, ...pooling } = windowsOf(parts, text, mentions, entities);
  const buckets = bucketsOf(mentions, entities);
  const data = { ...pooling, entities, buckets, cells: cellsOf(document, parts.settings.labels!) };
  return [{ frames, rows: buckets.length, terms: buckets.length, windowed: frames.length > 1, data }];
}

/** Any number of relations for each ordered pair of a document's entities, as in DocRED (Yao et al., 2019). */
export const docRelation: TaskKind<AnnotatedDocument, EntityPairs> = {
  defaults: { batchSize: 4, epochs: 10, maxLength: 512 },
  takes: ['labels'],
  read: readAnnotatedDocuments,
  survey(examples, given) {
    const found = examples.flatMap(({ document, at }) =>
      document.relations.map((own) => ({ label: own.relation, at })),
    );
    const labels = given.labels ?? labelsIn(found);
    const known = new Labels(labels, 1);
    for (const { label, at } of found) known.indexOf(label, at);
    return { labels };
  },
  seenIn: (training) => [
    ...new Set(training.flatMap(({ document }) => document.relations.flatMap((fact) => spellingsOf(document, fact)))),
  ],
  create(parts) {
    const labels = parts.settings.labels!;
    const seen = new Set(parts.seen);
    const head = pairHead(parts, labels.length);
    const threshold = new Parameter('head.threshold', [1]);
    threshold.frozen = true;

    function factsOf({ items }: Scored<AnnotatedDocument, EntityPairs>): (DocumentRelation & { logit: number })[] {
      const [least] = threshold.data;
      const facts: ReturnType<typeof factsOf> = [];
      for (const { data, outputs } of items) {
        outputs.forEach((logit, cell) => {
          if (logit <= least) return;
          const [head, tail] = pairOf(Math.floor(cell / labels.length), data.entities);
          facts.push({ head, relation: labels[cell % labels.length], tail, logit });
        });
      }
      return facts;
    }

    return {
      head: { ...head, parameters: [...head.parameters, threshold] },
      metric: 'f1',
      async items(examples) {
        const texts = await parts.framer.split(examples.map(({ document }) => document.text));
        examples.forEach((example, at) => checkSize(example, texts[at]));
        return examples.map((example, at) => itemsOf(parts, example, texts[at]));
      },
      calibrate(scored) {
        const gold = scored.reduce((sum, { example }) => sum + distinctFacts(example.document).length, 0);
        const items = scored.flatMap((each) => each.items);
        threshold.data[0] = bestThreshold(
          items.map(({ data, outputs }) => ({ scores: outputs, cells: data.cells })),
          gold,
        );
      },
      decide: (scored) =>
        scored.map((each) => {
          const { entities } = each.example.document;
          const relations = factsOf(each).map(({ logit, ...fact }) => ({
            ...fact,
            headName: entities[fact.head].name,
            tailName: entities[fact.tail].name,
            probability: sigmoid(logit),
          }));
          return { prediction: relations.map(({ head, relation, tail }) => `${relation}(${head},${tail})`), relations };
        }),
      measure: (scored) => ({
        ...factMetrics(
          scored.map((each) => ({ document: each.example.document, found: factsOf(each) })),
          seen,
        ),
        threshold: sigmoid(threshold.data[0]),
      }),
    };
  },
};
