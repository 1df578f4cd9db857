import { Random } from 'keplm/core';
import { addMentions, StringCounts } from 'keplm/corpus';
import { randomize, type Encoder } from 'keplm/encoder';
import {
  checkLukeSettings,
  EntityHead,
  EntityVocabulary,
  loadWords,
  Luke,
  LUKE_DEFAULTS,
  lukeMethod,
  readEntityWeights,
  readLukeConfig,
  saveLuke,
  windowsWithin,
  type LukeBatch,
  type LukeConfig,
  type LukeSettings,
  type LukeTokens,
} from 'keplm/zoo';
import { pretrainLinked, type LinkedJob, type LinkedResult } from '../linked-pretraining';

export interface LukeOptions extends LinkedJob, Partial<LukeSettings> {}

export interface LukeResult extends LinkedResult<LukeSettings> {
  /** Rows of the entity table, the four special ones included. */
  entities: number;
  /** In the training steps since the run started or was last resumed. */
  encodedTokens: LukeTokens;
}

const ENTITY_WIDTH = 256;
/** Values, gradients and Adam's two moments, and a copy while a table is read. */
const BYTES_PER_TABLE_VALUE = 20;

const newConfig = ({ bert }: Encoder): LukeConfig => ({
  vocabulary: EntityVocabulary.BARE,
  entityWidth: Math.min(ENTITY_WIDTH, bert.config.hidden_size),
  entityAware: true,
});

/** Starts from any encoder. One that is a LUKE already keeps its entities, and gains the corpus's new ones. */
export async function pretrainLuke(options: LukeOptions): Promise<LukeResult> {
  checkLukeSettings(options);
  const stored = await readLukeConfig(options.encoder, options);
  // The held-out windows are not yet known when memory is claimed, so these count too.
  const seen = new StringCounts();
  let luke!: Luke;
  let encodedTokens!: LukeTokens;
  const result = await pretrainLinked<LukeSettings, LukeBatch>(options, {
    kind: 'luke',
    defaults: () => LUKE_DEFAULTS,
    loadEncoder: loadWords,
    cut(document, { maxLength }) {
      addMentions(seen, document);
      return windowsWithin(document, maxLength).filter(({ mentions }) => mentions.length > 0);
    },
    fingerprints: () => (stored ? [JSON.stringify([...stored.vocabulary.rows])] : []),
    memory(encoder, { maxEntities }) {
      const { vocabulary, entityWidth } = stored ?? newConfig(encoder);
      const rows = vocabulary.size + Math.min(maxEntities, seen.strings.length);
      return { entities: BYTES_PER_TABLE_VALUE * rows * entityWidth };
    },
    async prepare(context) {
      const { encoder, settings, reporter } = context;
      const random = new Random(settings.seed);
      const wordHead = encoder.ensureMaskedLmHead(random, reporter);
      const mentions = context.countMentions();
      const start = stored ?? newConfig(encoder);
      const vocabulary = start.vocabulary.extended(mentions, settings.maxEntities);
      reporter.message(
        `The entity table has ${vocabulary.size} rows, ${vocabulary.size - start.vocabulary.size} for new entities.`,
      );
      luke = new Luke(encoder, { ...start, vocabulary });
      const entityHead = (luke.head = new EntityHead(luke));
      luke.startFromWords(random);
      randomize(entityHead, random);
      if (stored) await readEntityWeights(options.encoder, stored.vocabulary, luke, entityHead.parameters, context);
      const method = lukeMethod({ ...context, luke, wordHead, entityHead, mentions });
      encodedTokens = method.encoded;
      return method;
    },
    saveEncoder: (_, folder) => saveLuke(luke, folder),
  });
  return { ...result, entities: luke.config.vocabulary.size, encodedTokens };
}
