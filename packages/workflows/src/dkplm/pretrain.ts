import { createHash } from 'node:crypto';
import { InputError, KgError, Random, type Document, type IndexedGraph } from 'keplm/core';
import { LongTail, readVectorFile, type VectorMention } from 'keplm/corpus';
import { trainingMemory, type Encoder, type MaskedLmHead } from 'keplm/encoder';
import { BadRow } from 'keplm/ingest';
import {
  checkDkplmSettings,
  DKPLM_DEFAULTS,
  dkplmMethod,
  FactSource,
  graphForm,
  passShapeOf,
  vectorForm,
  type DecodingTargets,
  type DkplmBatch,
  type DkplmSettings,
  type EncodedTokens,
  type KnowledgeForm,
  type VectorFiles,
} from 'keplm/zoo';
import {
  pretrainLinked,
  type LinkedContext,
  type LinkedJob,
  type LinkedRecipe,
  type LinkedResult,
} from '../linked-pretraining';
import { loadGraph } from '../open-store';

type Job = LinkedJob & Partial<DkplmSettings>;

export interface DkplmOptions extends Job {
  /** EasyNLP's `entity_emb.txt` and `rel_emb.txt`, in place of a store. The corpus is then in its format too. */
  entityVectors?: string;
  relationVectors?: string;
}

export interface DkplmResult extends LinkedResult<DkplmSettings> {
  /** In the training steps since the run started or was last resumed. */
  encodedTokens: EncodedTokens;
}

interface Source<Fact, Feed extends DecodingTargets> extends Pick<
  LinkedRecipe<DkplmSettings, Feed>,
  'check' | 'memory'
> {
  /** All that the knowledge is made of. */
  content: (ArrayBufferView & ArrayLike<number>)[];
  form(
    context: LinkedContext<DkplmSettings>,
    head: MaskedLmHead,
    random: Random,
  ): KnowledgeForm<Fact, Feed> | Promise<KnowledgeForm<Fact, Feed>>;
}

async function trainFrom<Fact, Feed extends DecodingTargets>(
  job: Job,
  { content, form, memory, check }: Source<Fact, Feed>,
): Promise<DkplmResult> {
  let encodedTokens!: EncodedTokens;
  const knowledge = content.reduce((sum, { byteLength }) => sum + byteLength, 0);
  const result = await pretrainLinked<DkplmSettings, DkplmBatch<Feed>>(job, {
    kind: 'dkplm',
    defaults: () => DKPLM_DEFAULTS,
    check,
    fingerprints: () => content.map(hashOf),
    memory: (encoder, settings) => ({ knowledge, ...memory?.(encoder, settings) }),
    async prepare(context) {
      const random = new Random(context.settings.seed);
      const head = context.encoder.ensureMaskedLmHead(random, context.reporter);
      const method = dkplmMethod({ ...context, head, form: await form(context, head, random) });
      encodedTokens = method.encoded;
      return method;
    },
  });
  return { ...result, encodedTokens };
}

/** The most that one call hashes is 2 GiB. */
const HASHED_AT_ONCE = 2 ** 30;

function hashOf({ buffer, byteOffset, byteLength }: ArrayBufferView): string {
  const hash = createHash('sha256');
  for (let at = 0; at < byteLength; at += HASHED_AT_ONCE)
    hash.update(new Uint8Array(buffer, byteOffset + at, Math.min(HASHED_AT_ONCE, byteLength - at)));
  return hash.digest('hex');
}

/** Names and descriptions usually take fewer tokens than the text. Importance keeps a copy of the encoder. */
function graphMemory(encoder: Encoder, settings: DkplmSettings): Record<string, number> {
  const { model, step } = trainingMemory(encoder, passShapeOf(settings));
  return { names: step, importance: settings.importanceLayers === 0 ? 0 : model / 4 };
}

function fromGraph(job: Job, graph: IndexedGraph): Promise<DkplmResult> {
  const { entities, relations, triples } = graph;
  const columns = [entities.ids, entities.names, entities.descriptions!, relations.ids, relations.names];
  return trainFrom(job, {
    content: [triples.train, ...columns.flatMap(({ bytes, offsets }) => [bytes, offsets])],
    memory: graphMemory,
    form(context, _, random) {
      const longTail = new LongTail(context.linker!, context.countMentions(), context.settings);
      context.reporter.message(`An entity counts as rare with a frequency of at most ${longTail.maxFrequency}.`);
      return graphForm({ ...context, longTail, facts: new FactSource(graph, context.linker!.facts) }, random);
    },
  });
}

async function fromVectors(job: Job, paths: Record<keyof VectorFiles, string>): Promise<DkplmResult> {
  const files = {
    entity: await readVectorFile(paths.entity, job),
    relation: await readVectorFile(paths.relation, job),
  };
  if (files.entity.width !== files.relation.width) {
    const problem = `its vectors have ${files.relation.width} numbers, and those of ${paths.entity} have ${files.entity.width}`;
    throw new InputError({ file: paths.relation }, problem, 'Give two files of one width');
  }
  let mentions = 0;
  function check(document: Document): void {
    for (const { rows } of document.mentions as VectorMention[]) {
      if (!rows) continue;
      mentions++;
      for (const kind of ['entity', 'relation'] as const) {
        if (rows[kind] < files[kind].rows) continue;
        const problem = `the ${kind} id ${rows[kind]} is past the last row of ${paths[kind]}, which is ${files[kind].rows - 1}`;
        throw new BadRow(problem, 'Give the vectors that the corpus was made with');
      }
    }
  }
  return trainFrom(job, {
    content: [files.entity.values, files.relation.values],
    check,
    form({ encoder }, head, random) {
      if (mentions > 0) return vectorForm({ encoder, head, files }, random);
      const remedy = "Give a corpus in EasyNLP's format, or --store in place of the vectors";
      throw new InputError({ file: job.corpus! }, 'no mention has an entity id and a relation id', remedy);
    },
  });
}

export async function pretrainDkplm({
  entityVectors: entity,
  relationVectors: relation,
  ...job
}: DkplmOptions): Promise<DkplmResult> {
  const { store } = job;
  checkDkplmSettings(job);
  if (store !== undefined && entity === undefined && relation === undefined)
    return fromGraph(job, await loadGraph({ store, descriptions: true }));
  if (store !== undefined || entity === undefined || relation === undefined)
    throw new KgError(
      'KG_USAGE',
      'DKPLM takes its knowledge from one source',
      'Give --store, or else both --entity-vectors and --relation-vectors',
    );
  if (job.shuffleGraph) throw new KgError('KG_USAGE', 'Files of vectors hold no graph to shuffle', 'Give --store');
  return fromVectors(job, { entity, relation });
}
