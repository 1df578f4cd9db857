import { queriesFor } from 'keplm/tasks';
import {
  checkCofeeSettings,
  Cofee,
  COFEE_DEFAULTS,
  mentioningSentences,
  type CofeeBatch,
  type CofeeSettings,
} from 'keplm/zoo';
import { pretrainLinked, type LinkedJob, type LinkedResult } from '../linked-pretraining';
import { COFEE_PARTS, saveHead } from './head-file';
import { checkMatched, commonestTypes, findTyped, readGazetteers } from './types';

export interface CofeeOptions extends LinkedJob, Partial<CofeeSettings> {
  /** Each is `TYPE=FILE`, with a name a line. Without any, the types are those that the store or the corpus gives. */
  gazetteer?: string[];
}

export interface CofeeResult extends LinkedResult<CofeeSettings> {
  /** `mentions` counts those of the training text, before any self-picking. */
  types: { name: string; query: string; mentions: number }[];
  /** The rounds of each stage. The labels are self-picked between those of `types`. */
  rounds: Record<'anchors' | 'types' | 'clusters', number>;
}

/** CoFEE's three stages, which share the budget equally. The encoder's folder also holds the head for `tag --head mrc`. */
export async function pretrainCofee({ gazetteer = [], ...job }: CofeeOptions): Promise<CofeeResult> {
  checkCofeeSettings(job);
  const gazetteers = gazetteer.length > 0 ? await readGazetteers(gazetteer, job) : undefined;
  let cofee!: Cofee;
  let types!: CofeeResult['types'];
  const result = await pretrainLinked<CofeeSettings, CofeeBatch>(job, {
    kind: 'cofee',
    defaults: () => COFEE_DEFAULTS,
    cut: (document, { maxLength }) => mentioningSentences(document, maxLength),
    fingerprints: () => (gazetteers ? [gazetteers.fingerprint] : []),
    async prepare(context) {
      const { encoder, training, settings, linker, run, reporter } = context;
      const { names, typeOf } = gazetteers ?? (await commonestTypes(training, settings.maxTypes, context));
      const { typed, mentions } = await findTyped(training, { names, typeOf }, context);
      if (gazetteers) checkMatched(gazetteers, mentions);
      // A store's types may be ids of its entities, such as Wikidata's Q5.
      const nameOf = (type: string): string =>
        !gazetteers && linker && linker.indexOf(type) >= 0 ? linker.entity(linker.indexOf(type)).name : type;
      const queries = queriesFor(names, settings.query, names.map(nameOf));
      types = names.map((name, at) => ({ name, query: queries[at], mentions: mentions[at] }));
      const listed = types.map(({ name, query, mentions }) => `${name} ("${query}") ${mentions}`);
      reporter.message(`Typed mentions, in ${typed.length} sentences: ${listed.join(', ')}.`);

      // It would no longer fit the layers under it.
      encoder.maskedLmHead = undefined;
      encoder.bert.config.keplm_parts = COFEE_PARTS;
      cofee = await Cofee.create({ ...context, typed, typeOf, queries });
      return { ...cofee.method, exportModel: () => saveHead(cofee.model.head, run.path('encoder')) };
    },
  });
  const [anchors, typeRounds, clusters] = cofee.state.rounds;
  if (clusters === 0) job.reporter?.message('Training ended before the last stage. Give it 3 steps or more.');
  else if (typeRounds === 1 && result.settings.rounds > 1)
    job.reporter?.message('The second stage had no time for a second round, so no labels were self-picked.');
  if (typeRounds > 0 && !('typeF1' in result.validation))
    job.reporter?.message('No held-out mention has a type, so only the first stage is scored.');
  return { ...result, types, rounds: { anchors, types: typeRounds, clusters } };
}
