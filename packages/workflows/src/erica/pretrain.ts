import { InputError } from 'keplm/core';
import {
  checkEricaSettings,
  ERICA_DEFAULTS,
  ericaMethod,
  ericaWindows,
  Exclusions,
  type EricaBatch,
  type EricaSettings,
} from 'keplm/zoo';
import { pretrainLinked, type LinkedJob, type LinkedResult } from '../linked-pretraining';
import { openSource } from '../linking/source';
import { withStore } from '../open-store';

export interface EricaOptions extends LinkedJob, Partial<EricaSettings> {
  /**
   * A later task's validation and test files, in any annotated format. Their documents are not read, and no pair of
   * names that their facts join is used, as related or as unrelated.
   */
  exclude?: string[];
}

async function readExclusions(
  files: readonly string[],
  { encoding, reporter, signal }: LinkedJob,
): Promise<Exclusions> {
  const exclusions = new Exclusions();
  for (const file of files) {
    let entities = 0;
    for await (const document of (await openSource(file, { encoding, reporter, signal })).read('Reading exclusions')) {
      exclusions.add(document);
      entities += document.entities.length;
    }
    if (entities === 0)
      throw new InputError(
        { file },
        'this file marks no entity',
        "Give --exclude annotated documents, such as DocRED's",
      );
  }
  return exclusions;
}

/** Also those of relations with no fact in the store, which an annotated corpus may use. */
function readRelationNames(store: string): Promise<Map<string, string>> {
  return withStore(store, {}, async (opened) => {
    const names = new Map<string, string>();
    for await (const page of opened.texts('relation', { descriptions: false }))
      for (const { id, name } of page) if (name) names.set(id, name);
    return names;
  });
}

/** Pretrains on a corpus's own facts, and on those that a store holds about the entities that it names. */
export async function pretrainErica({ exclude = [], ...job }: EricaOptions): Promise<LinkedResult<EricaSettings>> {
  checkEricaSettings(job);
  const exclusions = await readExclusions(exclude, job);
  const relationNames = job.store === undefined ? new Map<string, string>() : await readRelationNames(job.store);
  return pretrainLinked<EricaSettings, EricaBatch>(job, {
    kind: 'erica',
    defaults: (encoder) => ({ ...ERICA_DEFAULTS, maxLength: encoder.maxLength(undefined, ERICA_DEFAULTS.maxLength) }),
    cut: (document, settings) => ericaWindows(document, settings, exclusions),
    fingerprints: () => [JSON.stringify([...relationNames])],
    prepare: (context) => ericaMethod({ ...context, relationNames }),
  });
}
