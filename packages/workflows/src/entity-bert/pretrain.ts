import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { KgError, Random } from 'keplm/core';
import {
  checkDiscoverySettings,
  discoverWords,
  DISCOVERY_DEFAULTS,
  readWordList,
  type DiscoverySettings,
  type StringTable,
} from 'keplm/corpus';
import { randomize, readEncoderConfig } from 'keplm/encoder';
import { stopIfAborted } from 'keplm/tasks';
import { flagOf } from 'keplm/trainer';
import {
  ENTITY_WIDTH,
  EntityAttention,
  entityBertMethod,
  Lexicon,
  readEntityAttention,
  saveEntityAttention,
  type EntityBertBatch,
  type LinkedSettings,
} from 'keplm/zoo';
import { pretrainLinked, type LinkedContext, type LinkedJob, type LinkedResult } from '../linked-pretraining';
import { isEntityBert } from './backbone';

export interface EntityBertSettings extends LinkedSettings, DiscoverySettings {
  /** A name's share of its tokens' keys and values, from 0 to 1. */
  entityShare: number;
}

export interface EntityBertOptions extends LinkedJob, Partial<EntityBertSettings> {
  /** The names, one at the start of each line. Without it, they are discovered in the training text. */
  lexicon?: string;
  /** Known words that discovery leaves out, in the same form. */
  dictionary?: string;
}

export interface EntityBertResult extends LinkedResult<EntityBertSettings> {
  /** The size of the lexicon. */
  names: number;
}

/** A vector, its gradient and Adam's two moments. */
const BYTES_PER_NAME = 4 * 4 * ENTITY_WIDTH;
const WINDOWS_BETWEEN_PAUSES = 4096;

function checkRequest(options: EntityBertOptions): void {
  const { entityShare = 0, lexicon } = options;
  const firstGiven = (names: string[]): string | undefined =>
    names.find((name) => options[name as keyof EntityBertOptions] !== undefined);
  checkDiscoverySettings(options);
  if (!(entityShare >= 0 && entityShare <= 1))
    throw new KgError('KG_USAGE', `--entity-share cannot be ${entityShare}`, 'Give a number from 0 to 1');
  const ofGraph = firstGiven(['store', 'commonWords']);
  if (ofGraph) throw new KgError('KG_USAGE', 'Entity-BERT reads no graph', `Leave out ${flagOf(ofGraph)}`);
  const ofDiscovery = firstGiven(['dictionary', ...Object.keys(DISCOVERY_DEFAULTS)]);
  if (lexicon !== undefined && ofDiscovery)
    throw new KgError('KG_USAGE', 'With --lexicon, no names are discovered', `Leave out ${flagOf(ofDiscovery)}`);
}

const wordsOf = (list: StringTable): string[] => Array.from({ length: list.length }, (_, at) => list.get(at));

/** In the training windows alone, so that the held-out ones are new to the lexicon too. */
async function discoverNames(context: LinkedContext<EntityBertSettings>, dictionary?: StringTable): Promise<string[]> {
  const { training, settings, reporter, signal } = context;
  async function* texts(): AsyncGenerator<string> {
    const progress = reporter.task('Gathering text', training.length);
    try {
      for (let at = 0; at < training.length; at++) {
        if (at % WINDOWS_BETWEEN_PAUSES === 0) {
          progress.update(at);
          await setImmediate();
          stopIfAborted(signal);
        }
        yield training.get(at).text;
      }
    } finally {
      progress.finish();
    }
  }
  const { words } = await discoverWords(texts(), { ...settings, dictionary, reporter, signal });
  if (words.length > 0) return words.map(({ word }) => word);
  const remedy = 'Lower --min-count, or give more text or a --lexicon. Chinese must be written without spaces';
  throw new KgError('KG_BAD_INPUT', 'No name was discovered in the training text', remedy);
}

/** From an Entity-BERT model, it keeps the projections, and the vectors of the names that the new lexicon has too. */
export async function pretrainEntityBert(options: EntityBertOptions): Promise<EntityBertResult> {
  checkRequest(options);
  const { lexicon: lexiconFile, dictionary: dictionaryFile, ...job } = options;
  const [listed, dictionary] = await Promise.all(
    [lexiconFile, dictionaryFile].map((path) => (path === undefined ? undefined : readWordList(path, job.encoding))),
  );
  let names = 0;
  const result = await pretrainLinked<EntityBertSettings, EntityBertBatch>(job, {
    kind: 'entity-bert',
    defaults: () => ({ ...DISCOVERY_DEFAULTS, entityShare: 0.5 }),
    fingerprints: () =>
      [listed, dictionary].map((list) =>
        list ? createHash('sha256').update(wordsOf(list).join('\n')).digest('hex') : '',
      ),
    memory: (_, { maxWords }) => ({ names: BYTES_PER_NAME * (listed?.length ?? maxWords) }),
    async prepare(context) {
      const { encoder, settings, reporter, run } = context;
      const random = new Random(settings.seed);
      const head = encoder.ensureMaskedLmHead(random, reporter);
      const lexicon = new Lexicon(listed ? wordsOf(listed) : await discoverNames(context, dictionary));
      names = lexicon.names.length;
      reporter.message(`The lexicon has ${names} names.`);
      const attention = new EntityAttention(encoder.bert, lexicon, settings.entityShare);
      randomize(attention, random);
      if (isEntityBert(await readEncoderConfig(job.encoder, job)))
        attention.inherit(await readEntityAttention(job.encoder, encoder.bert, job));
      attention.install();
      const method = await entityBertMethod({ ...context, head, attention }, random);
      return { ...method, exportModel: () => saveEntityAttention(attention, run.path('encoder')) };
    },
  });
  return { ...result, names };
}
