import type { IndexedGraph, Random } from 'keplm/core';
import { EXCLUDED } from 'keplm/embeddings';
import {
  maskTokens,
  Packer,
  pooledBatch,
  slotsOf,
  type MaskedBatch,
  type PooledBatch,
  type TextList,
} from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { directedQueries } from 'keplm/evaluation';
import { reflexiveRelations } from '../self-links';
import type { Subgraph, SubgraphSampler } from '../subgraph-sampler';
import { shapeOf, type KeplerSettings } from './settings';

/** Queries about the texts of a batch. Anchors and answers are slots of the batch; all but `exclusions` are [queries]. */
export interface BatchQueries extends Record<'anchors' | 'relations' | 'answers', HostTensor<Int32Array>> {
  /** [queries, slots]: 0 for the answer and the negatives, and `EXCLUDED` for the rest. */
  exclusions: HostTensor<Float32Array>;
  /** Of each query in the mean loss: 0 for those that only fill the shape. */
  weights: HostTensor<Float32Array>;
}

export interface KeplerBatch {
  texts: PooledBatch;
  queries: BatchQueries;
  masked?: MaskedBatch;
}

const USUAL_CHARACTERS_PER_TOKEN = 4;
/** Texts tried for each row of masked-LM text, at the least. */
const TRIES_PER_ROW = 4;

export class KeplerBatches {
  private readonly reflexive: boolean[];

  constructor(
    private readonly graph: IndexedGraph,
    private readonly sampler: SubgraphSampler,
    private readonly settings: KeplerSettings,
    private readonly corpus?: TextList,
  ) {
    this.reflexive = reflexiveRelations(graph);
  }

  async draw(random: Random): Promise<{ batch: KeplerBatch; examples: number }> {
    const { batchTokens, maxLength, pool, mlmShare } = this.settings;
    const subgraph = await this.sampler.draw(shapeOf(batchTokens, maxLength), random);
    const batch = {
      texts: pooledBatch(subgraph.packer, pool),
      queries: this.queriesAbout(subgraph, random),
      masked: mlmShare > 0 ? await this.maskedText(random) : undefined,
    };
    return { batch, examples: Math.min(this.settings.batchSize, 2 * subgraph.rows.length) };
  }

  /** Each triple in both directions. The subgraph has every training triple among its entities, so it knows all their answers. */
  private queriesAbout({ packer, slotOf, rows }: Subgraph, random: Random): BatchQueries {
    const { batchSize } = this.settings;
    const slots = slotsOf(packer.shape);
    const order = random.shuffle(Int32Array.from(rows.flatMap((row) => [2 * row, 2 * row + 1])));
    const all = directedQueries(this.graph.triples.train, this.graph.relations.ids.length, order);
    const [anchors, answers] = [all.anchors, all.answers].map((entities) =>
      entities.map((entity) => slotOf.get(entity)!),
    );
    const keyOf = (query: number): number => all.relations[query] * slots + anchors[query];
    const known = new Map<number, number[]>();
    answers.forEach((answer, query) => known.get(keyOf(query))?.push(answer) ?? known.set(keyOf(query), [answer]));

    const count = Math.min(batchSize, order.length);
    const exclusions = new Float32Array(batchSize * slots);
    for (let query = 0; query < count; query++) {
      const row = exclusions.subarray(query * slots, (query + 1) * slots).fill(EXCLUDED, packer.spans.length);
      for (const answer of known.get(keyOf(query))!) row[answer] = EXCLUDED;
      if (!this.reflexive[all.relations[query]]) row[anchors[query]] = EXCLUDED;
      row[answers[query]] = 0;
    }
    const fitted = (values: Int32Array): HostTensor<Int32Array> =>
      hostTensor(Int32Array.from({ length: batchSize }, (_, query) => values[Math.min(query, count - 1)]));
    return {
      anchors: fitted(anchors),
      relations: fitted(all.relations),
      answers: fitted(answers),
      exclusions: hostTensor(exclusions, [batchSize, slots]),
      weights: hostTensor(new Float32Array(batchSize).fill(1 / count, 0, count)),
    };
  }

  private async maskedText(random: Random): Promise<MaskedBatch> {
    const { batchTokens, maxLength: length, mlmShare } = this.settings;
    const packer = new Packer({ rows: Math.ceil((mlmShare * batchTokens) / length), length });
    for (let fitting = true; fitting;) {
      const passages = Array.from({ length: TRIES_PER_ROW * packer.shape.rows }, () => this.passage(random));
      const added = (await this.sampler.tokenizer.encode(passages, length)).map((tokens) => packer.add(tokens));
      fitting = added.every(Boolean);
    }
    return maskTokens(packer, this.sampler.tokenizer, random);
  }

  /** From a random document, or a training entity's text. One too long for a row starts at a random word, so that all of it is read in time. */
  private passage(random: Random): string {
    const { corpus, sampler } = this;
    const text = corpus
      ? corpus.get(random.below(corpus.length))
      : sampler.texts.get(sampler.index.randomEntity(random));
    const { maxLength } = this.settings;
    if (text.length <= USUAL_CHARACTERS_PER_TOKEN * maxLength) return text;
    const start = random.below(text.length) - maxLength;
    return start <= 0 ? text : text.slice(start).replace(/^\S{0,20}\s/, '');
  }
}
