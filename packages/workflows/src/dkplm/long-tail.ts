import { KgError, silentReporter, type Document, type JobControl } from 'keplm/core';
import {
  addMentions,
  linkDocuments,
  LONG_TAIL_DEFAULTS,
  LongTail,
  StringCounts,
  type LongTailSettings,
} from 'keplm/corpus';
import type { DeviceOptions } from 'keplm/engine';
import type { DetectionSettings } from 'keplm/zoo';
import { loadLinker, openSource } from '../linking/source';
import type { DocumentSource } from '../linking/with-documents';

export interface DetectionOptions
  extends
    Pick<DocumentSource, 'corpus' | 'format' | 'encoding' | 'commonWords'>,
    Partial<DetectionSettings>,
    DeviceOptions,
    JobControl {
  store: string;
}

export interface CorpusLongTailOptions extends DetectionOptions {
  /** Measures semantic importance. Without one, TensorFlow.js is not loaded. */
  encoder?: string;
  limit?: number;
}

export interface LongTailEntity {
  id: string;
  name: string;
  /** Its mentions in the corpus. */
  frequency: number;
  /** The mean over the sentences that mention it; 1 without an encoder. */
  importance: number;
  /** Its neighbours within the hops, clamped. */
  connectivity: number;
  /** Importance × connectivity. */
  score: number;
}

export const longTailSettings = ({
  maxFrequency,
  hops = LONG_TAIL_DEFAULTS.hops,
  minConnectivity = LONG_TAIL_DEFAULTS.minConnectivity,
  maxConnectivity = LONG_TAIL_DEFAULTS.maxConnectivity,
}: Partial<LongTailSettings>): LongTailSettings => ({ maxFrequency, hops, minConnectivity, maxConnectivity });

/** The entities that a corpus seldom mentions, as DKPLM scores them: the highest first, and then the rarest. */
export async function corpusLongTail(options: CorpusLongTailOptions): Promise<LongTailEntity[]> {
  const { corpus, commonWords, encoder, limit, reporter = silentReporter } = options;
  if (limit !== undefined && !(Number.isInteger(limit) && limit >= 0))
    throw new KgError('KG_USAGE', `limit cannot be ${limit}`, 'Give a whole number from 0 up');
  const source = await openSource(corpus, options);
  if (encoder !== undefined) source.needTwice('--encoder');
  const linker = await loadLinker(options);
  const read = (label: string): AsyncGenerator<Document> => linkDocuments(source.read(label), linker, { commonWords });
  const counts = new StringCounts();
  for await (const document of read('Counting mentions')) addMentions(counts, document);
  const longTail = new LongTail(linker, counts, longTailSettings(options));
  reporter.message(`An entity counts as rare with a frequency of at most ${longTail.maxFrequency}.`);

  let importanceOf: ((entity: number) => number) | undefined;
  if (encoder !== undefined) {
    const { meanImportance } = await import('./mean-importance');
    importanceOf = await meanImportance(read('Measuring importance'), longTail, linker.entityCount, {
      ...options,
      encoder,
    });
  }
  const rows = Array.from(longTail.entities(), ({ entity, frequency, connectivity }) => {
    const importance = importanceOf?.(entity) ?? 1;
    return { entity, frequency, importance, connectivity, score: importance * connectivity };
  });
  rows.sort((a, b) => b.score - a.score || a.frequency - b.frequency);
  return rows.slice(0, limit).map(({ entity, ...factors }) => {
    const { id, name } = linker.entity(entity);
    return { id, name, ...factors };
  });
}
