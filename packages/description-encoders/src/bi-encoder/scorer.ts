import { KgError, range, type IndexedGraph, type JobControl, type LinkQueries, type LinkScorer } from 'keplm/core';
import { Embedder } from 'keplm/encoder';
import { hostTensor, type Device, type HostTensor, type Program } from 'keplm/engine';
import { EntityTexts } from '../entity-texts';
import { withoutSelfLinks } from '../self-links';
import { PackingEncoder } from './encode-texts';
import { EntityVectors, type VectorShelf } from './entity-vectors';
import type { BiEncoder, QueryRelations } from './model';
import { shapeOf } from './settings';
import { Packing, TextsToEncode, TokenCache } from './text-passes';

interface QueryVectors {
  anchors: HostTensor<Float32Array>;
  relations: QueryRelations;
  relationTexts?: HostTensor<Float32Array>;
}

type ScoreFeeds = QueryVectors & { candidates: HostTensor<Float32Array> };

/** Small, so that the last pass of a block of queries wastes little. */
const QUERY_PASS = { tokens: 512, vectors: 128 };

const areEqual = (a: Int32Array, b: Int32Array): boolean =>
  a.length === b.length && a.every((value, at) => value === b[at]);

/** The compiled programs by which a model scores links, in any graph. */
export class BiEncoderScoring {
  readonly embedder: Embedder;
  private readonly queryEncoder: PackingEncoder;
  private readonly program: Program<ScoreFeeds, 'scores'>;

  /** `learned` holds the ids of the model's relations. */
  constructor(
    private readonly model: BiEncoder,
    device: Device,
    private readonly learned: IndexedGraph['relations']['ids'],
  ) {
    const { pool, maxLength } = model.settings;
    this.embedder = new Embedder(device, model.encoder, pool, maxLength, (pooled) => model.finish(pooled));
    this.queryEncoder = new PackingEncoder(model, device);
    this.program = device.compile<ScoreFeeds, 'scores'>(({ anchors, relations, candidates, relationTexts }) => ({
      scores: model.scores(anchors, relations, candidates, relationTexts),
    }));
  }

  textsOf(vocabulary: IndexedGraph['entities']): EntityTexts {
    return new EntityTexts(vocabulary, !this.model.settings.paper);
  }

  entityVectors(graph: IndexedGraph, shelf: VectorShelf, control?: JobControl): EntityVectors {
    return new EntityVectors(this.embedder, this.model.dim, this.textsOf(graph.entities), shelf, control);
  }

  /** The ranker asks for one block of queries against many tiles, or many blocks against one, so the latest of each is kept. */
  scorer(graph: IndexedGraph, entities: EntityVectors): LinkScorer {
    const encodeQueries = this.queryEncoderFor(graph, entities);
    let asked: LinkQueries & { vectors: QueryVectors };
    let offered: { ids: Int32Array; vectors: HostTensor<Float32Array> };
    const scorer: LinkScorer = {
      prepare: (candidates) => entities.prepare(candidates),
      score: async ({ anchors, relations }, candidates) => {
        if (!offered || !areEqual(offered.ids, candidates))
          offered = { ids: candidates.slice(), vectors: this.matrix(await entities.get(candidates)) };
        if (!asked || !areEqual(asked.anchors, anchors) || !areEqual(asked.relations, relations))
          asked = {
            anchors: anchors.slice(),
            relations: relations.slice(),
            vectors: await encodeQueries({ anchors, relations }),
          };
        return (await this.program.run({ ...asked.vectors, candidates: offered.vectors })).scores;
      },
    };
    return this.model.settings.paper ? scorer : withoutSelfLinks(scorer, graph);
  }

  private matrix(vectors: Float32Array): HostTensor<Float32Array> {
    return hostTensor(vectors, [vectors.length / this.model.dim, this.model.dim]);
  }

  private queryEncoderFor(
    graph: IndexedGraph,
    entities: EntityVectors,
  ): (queries: LinkQueries) => Promise<QueryVectors> {
    const count = graph.relations.ids.length;
    if (!this.model.relations) {
      let relationTexts: HostTensor<Float32Array> | undefined;
      return async ({ anchors, relations }) => {
        if (!relationTexts) {
          relationTexts = this.matrix(new Float32Array(count * this.model.dim));
          await this.embedder.embed(this.textsOf(graph.relations), relationTexts.data);
        }
        const inverse = hostTensor(Float32Array.from(relations, (relation) => +(relation >= count)));
        const ids = hostTensor(relations.map((relation) => relation % count));
        return { anchors: this.matrix(await entities.get(anchors)), relations: { ids, inverse }, relationTexts };
      };
    }
    const toLearned = this.relationMatcher(graph);
    return async (queries) => {
      const ids = queries.relations.map(toLearned);
      const anchors = this.model.conditionsAnchors
        ? await this.conditionedAnchors(graph, queries, ids)
        : await entities.get(queries.anchors);
      return { anchors: this.matrix(anchors), relations: { ids: hostTensor(ids) } };
    };
  }

  /** From a graph's directed relations to the model's, by id. */
  private relationMatcher({ relations: { ids } }: IndexedGraph): (relation: number) => number {
    const { learned } = this;
    const indexOf = new Map(Array.from(range(learned.length), (index) => [learned.get(index), index]));
    return (relation) => {
      const id = ids.get(relation % ids.length);
      const index = indexOf.get(id);
      if (index === undefined)
        throw new KgError(
          'KG_NOT_FOUND',
          `The run has not learned the relation "${id}"`,
          "Only KEPLER's --variant rel scores a new relation, from its text",
        );
      return relation < ids.length ? index : index + learned.length;
    };
  }

  private async conditionedAnchors(
    graph: IndexedGraph,
    { anchors, relations }: LinkQueries,
    learned: Int32Array,
  ): Promise<Float32Array> {
    const { model } = this;
    const { dim, settings } = model;
    const [texts, relationTexts] = [graph.entities, graph.relations].map((vocabulary) => this.textsOf(vocabulary));
    const list = new TextsToEncode();
    const refs = Array.from(anchors, (anchor, query) =>
      model.addAnchor(
        list,
        texts.get(anchor),
        learned[query],
        relationTexts.get(relations[query] % relationTexts.length),
      ),
    );
    const cache = new TokenCache(model.encoder.tokenizer, settings.maxLength);
    const packing = await Packing.of(list, cache, shapeOf(QUERY_PASS.tokens, settings), QUERY_PASS.vectors);
    const all = await this.queryEncoder.encode(packing);
    const vectors = new Float32Array(anchors.length * dim);
    refs
      .map((ref) => packing.slotOf(ref))
      .forEach((slot, query) => vectors.set(all.subarray(slot * dim, (slot + 1) * dim), query * dim));
    return vectors;
  }
}
