import type { Document } from 'keplm/core';
import { aboveTheMean, type LongTail } from 'keplm/corpus';
import type { SemanticImportance } from './importance';

/** For each document, the long-tail mentions by index, each with its entity's number in the graph. */
export async function detectMentions(
  documents: readonly Document[],
  longTail: LongTail,
  importance?: SemanticImportance,
): Promise<Map<number, number>[]> {
  const sentences = documents.map((document) => longTail.sentencesOf(document));
  // A sentence's only rare entity reaches the mean whatever its importance.
  const contested = sentences.flat().filter(({ rare }) => rare.length > 1);
  const measured = await importance?.measure(contested);
  const importanceOf = new Map(contested.map((sentence, at) => [sentence, measured?.[at]]));
  return sentences.map((own) => {
    const chosen = own.flatMap((sentence) => aboveTheMean(sentence, importanceOf.get(sentence)));
    return new Map(chosen.flatMap(({ entity, mentions }) => mentions.map((mention) => [mention, entity])));
  });
}
