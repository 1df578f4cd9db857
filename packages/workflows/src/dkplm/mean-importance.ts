import { KgError, type Document } from 'keplm/core';
import type { LongTail, RareSentence } from 'keplm/corpus';
import { loadEncoder } from 'keplm/encoder';
import { withDevice } from 'keplm/engine';
import { SemanticImportance } from 'keplm/zoo';
import type { DetectionOptions } from './long-tail';

const SENTENCES_AT_ONCE = 128;

async function* rareSentences(documents: AsyncIterable<Document>, longTail: LongTail): AsyncGenerator<RareSentence[]> {
  const waiting: RareSentence[] = [];
  for await (const document of documents) {
    for (const sentence of longTail.sentencesOf(document))
      if (waiting.push(sentence) === SENTENCES_AT_ONCE) yield waiting.splice(0);
  }
  yield waiting;
}

/** Each rare entity's semantic importance, averaged over its sentences. */
export async function meanImportance(
  documents: AsyncIterable<Document>,
  longTail: LongTail,
  entities: number,
  options: DetectionOptions & { encoder: string },
): Promise<(entity: number) => number> {
  const encoder = await loadEncoder(options.encoder, options);
  const [sums, counts] = [new Float64Array(entities), new Int32Array(entities)];
  await withDevice(options, async (device) => {
    const importance = SemanticImportance.of(encoder, device, options);
    if (!importance) return;
    for await (const sentences of rareSentences(documents, longTail)) {
      if (options.signal?.aborted)
        throw new KgError('KG_INTERRUPTED', 'Measuring importance was stopped', 'Run it again');
      const measured = (await importance.measure(sentences)).flat();
      for (const [at, { entity }] of sentences.flatMap(({ rare }) => rare).entries()) {
        sums[entity] += measured[at];
        counts[entity]++;
      }
    }
  });
  return (entity) => (counts[entity] > 0 ? sums[entity] / counts[entity] : 1);
}
