import type { IndexedGraph, Random } from 'keplm/core';
import type { BatchShape } from 'keplm/encoder';
import { directedQueries, type AnsweredQueries } from 'keplm/evaluation';
import { EntityTexts } from '../entity-texts';
import { TripleIndex } from '../triple-index';
import type { BiEncoder } from './model';
import { Packing, TextsToEncode, TokenCache, type VectorRef } from './text-passes';

/** A larger neighbourhood has more triples for each text encoded, and leaves room for fewer unrelated negatives. */
const NEIGHBORHOOD_SIZE = 12;
/** Drawing ends after this many tries in a row that found nothing new. */
const MAX_REPEATS = 50;

export interface StepLimits {
  queries: number;
  passes: number;
  shape: BatchShape;
  /** The most vectors of a pass. */
  slots: number;
}

/** A directed training query, by the numbers of its vectors. */
export interface StepQuery {
  /** Directed. */
  relation: number;
  anchor: number;
  /** The anchor as a candidate, where `anchor` may be conditioned on the relation. */
  self: number;
  answer: number;
  /** In the `rel` variant. */
  relationText?: number;
  /** For the logistic loss. */
  corrupted: number[];
  /** All its training answers among the step's entities. */
  known: number[];
}

export interface Step {
  packing: Packing;
  /** A triple's query for its tail, then that for its head. */
  queries: StepQuery[];
  /** The vectors that are entities. */
  candidates: number[];
}

/** More than a step has room for, in the order of preference. */
interface Offer {
  queries: AnsweredQueries;
  corrupted: number[][];
  /** Every training triple among the entities drawn. */
  within: AnsweredQueries;
}

/**
 * Draws the triples of a step and packs their texts. Encoding is nearly all of a step's cost. So triples come in small
 * neighbourhoods, where each text serves several as their head or tail, and all the others as a negative.
 */
export class StepSampler {
  readonly index: TripleIndex;
  readonly texts: EntityTexts;
  private readonly relationTexts: EntityTexts;

  constructor(
    private readonly model: BiEncoder,
    graph: IndexedGraph,
  ) {
    this.index = TripleIndex.of(graph);
    this.texts = new EntityTexts(graph.entities, !model.settings.paper);
    this.relationTexts = new EntityTexts(graph.relations, !model.settings.paper);
  }

  /** As many queries as the limits allow, and at least one. */
  async draw(limits: StepLimits, random: Random): Promise<Step> {
    const cache = new TokenCache(this.model.encoder.tokenizer, this.model.settings.maxLength);
    const offer = await this.offer(limits, cache, random);
    const arrange = (triples: number): Promise<Step> =>
      this.arrange(offer, Math.min(2 * triples, limits.queries), limits, cache);
    let [fitting, tooMany] = [1, offer.queries.anchors.length / 2 + 1];
    let step: Step | undefined;
    for (let trial = tooMany - 1; trial > fitting; trial = (fitting + tooMany) >> 1) {
      const tried = await arrange(trial);
      if (tried.packing.passes.length > limits.passes) tooMany = trial;
      else [fitting, step] = [trial, tried];
    }
    return step ?? arrange(1);
  }

  private async offer({ queries, passes, shape }: StepLimits, cache: TokenCache, random: Random): Promise<Offer> {
    const { index } = this;
    const { sampling, loss, negatives } = this.model.settings;
    const arrivals = new Map<number, number>();
    const drawn = new Set<number>();
    let [tokens, repeats, within, rows] = [0, 0, [] as number[], [] as number[]];
    while (tokens < passes * shape.rows * shape.length && 2 * rows.length < queries && repeats < MAX_REPEATS) {
      const fresh: number[] = [];
      // Growing by half each round keeps the rounds few.
      for (const before = arrivals.size; 2 * fresh.length <= before && repeats < MAX_REPEATS;) {
        const size = arrivals.size + drawn.size;
        for (const entity of sampling === 'triples'
          ? this.drawTriple(drawn, random)
          : index.neighborhood(NEIGHBORHOOD_SIZE, random))
          if (!arrivals.has(entity)) arrivals.set(entity, fresh.push(entity) + before);
        repeats = arrivals.size + drawn.size > size ? 0 : repeats + 1;
        if (2 * drawn.size >= queries) break;
      }
      for (const { ids } of await cache.get(fresh.map((entity) => this.texts.get(entity)))) tokens += ids.length;
      within = index.within(arrivals);
      rows = sampling === 'triples' ? [...drawn] : within;
    }
    const arrivalOf = (row: number): number =>
      Math.max(arrivals.get(index.triples[3 * row])!, arrivals.get(index.triples[3 * row + 2])!);
    if (sampling !== 'triples') rows = random.shuffle([...rows]).sort((a, b) => arrivalOf(a) - arrivalOf(b));
    const offered = this.queriesOf(rows.slice(0, Math.ceil(queries / 2)));
    const corrupted = Array.from(offered.anchors, (anchor, query) =>
      loss === 'logistic' ? this.corrupt(anchor, offered.relations[query], negatives, random) : [],
    );
    return { queries: offered, corrupted, within: this.queriesOf(within) };
  }

  private drawTriple(drawn: Set<number>, random: Random): number[] {
    const { triples } = this.index;
    const row = random.below(triples.length / 3);
    drawn.add(row);
    return [triples[3 * row], triples[3 * row + 2]];
  }

  private queriesOf(rows: number[]): AnsweredQueries {
    const both = Int32Array.from(rows.flatMap((row) => [2 * row, 2 * row + 1]));
    return directedQueries(this.index.triples, this.model.relationCount, both);
  }

  /** Training entities, drawn uniformly, that are no answer to the query. One that nearly all answer gets fewer. */
  private corrupt(anchor: number, relation: number, count: number, random: Random): number[] {
    const { index } = this;
    const { relationCount } = this.model;
    const found = new Set<number>();
    for (let tries = 0; found.size < count && tries < MAX_REPEATS * count; tries++) {
      const entity = index.randomEntity(random);
      const isFact =
        relation < relationCount
          ? index.has(anchor, relation, entity)
          : index.has(entity, relation - relationCount, anchor);
      if (!isFact) found.add(entity);
    }
    return [...found];
  }

  private async arrange(
    { queries, corrupted, within }: Offer,
    count: number,
    limits: StepLimits,
    cache: TokenCache,
  ): Promise<Step> {
    const { model } = this;
    const list = new TextsToEncode();
    const entities = new Map<number, VectorRef>();
    const relationText = (relation: number): string => this.relationTexts.get(relation % model.relationCount);
    const asked = Array.from(queries.relations.subarray(0, count), (relation, query) => {
      for (const entity of [queries.anchors[query], queries.answers[query], ...corrupted[query]])
        if (!entities.has(entity)) entities.set(entity, list.add(this.texts.get(entity)));
      return {
        anchor: model.conditionsAnchors
          ? model.addAnchor(list, this.texts.get(queries.anchors[query]), relation, relationText(relation))
          : entities.get(queries.anchors[query])!,
        relationText: model.relations ? undefined : list.add(relationText(relation)),
      };
    });
    const packing = await Packing.of(list, cache, limits.shape, limits.slots);
    const slotOf = (entity: number): number => packing.slotOf(entities.get(entity)!);

    // Entities with one text have one vector, and so share their answers.
    const keyOf = (anchor: number, relation: number): number => slotOf(anchor) * 2 * model.relationCount + relation;
    const known = new Map(
      asked.map((_, query) => [keyOf(queries.anchors[query], queries.relations[query]), [] as number[]]),
    );
    within.anchors.forEach((anchor, query) => {
      if (entities.has(anchor) && entities.has(within.answers[query]))
        known.get(keyOf(anchor, within.relations[query]))?.push(slotOf(within.answers[query]));
    });
    return {
      packing,
      candidates: [...new Set(Array.from(entities.keys(), slotOf))],
      queries: asked.map(({ anchor, relationText }, query) => ({
        relation: queries.relations[query],
        anchor: packing.slotOf(anchor),
        self: slotOf(queries.anchors[query]),
        answer: slotOf(queries.answers[query]),
        relationText: relationText && packing.slotOf(relationText),
        corrupted: corrupted[query].map(slotOf),
        known: known.get(keyOf(queries.anchors[query], queries.relations[query]))!,
      })),
    };
  }
}
