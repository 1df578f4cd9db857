// The explorer's JSON API, shared by the server, the page, and the workflow that answers it.
import type { Direction, GraphStats, RankedEntity, SearchHit, TextSpan } from 'keplm/core';

interface Named {
  id: string;
  name: string;
}

interface Paging {
  limit: number;
  offset: number;
}

export interface Overview {
  store: string;
  stats: GraphStats;
  hubs: RankedEntity[];
  runs: { run: string; method: string; relations: Named[] }[];
}

export interface Link extends Named {
  relation: string;
  relationName: string;
  direction: 'out' | 'in';
}

export interface Card extends Named {
  aliases: string[];
  description: string;
  types: string[];
  typeNames: string[];
  neighbors: Record<Direction, number>;
  literals: { relation: string; relationName: string; value: string }[];
  facts: Link[];
}

export interface PredictedLinks {
  run: string;
  candidates: (Named & { score: number; known: boolean })[];
  /** The run whose best candidates a KG-BERT run ordered anew. */
  reranked?: string;
}

export interface TreeWord {
  text: string;
  /** K-BERT's soft position. */
  position: number;
}

export interface Sentence {
  text: string;
  mentions: (Named & TextSpan)[];
  /** The training facts between them. */
  facts: { head: Named; relationName: string; tail: Named }[];
  tree: {
    trunk: TreeWord[];
    /** Each hangs on the words of the trunk from `start` to before `end`. */
    branches: (TextSpan & { entity: string; relation: TreeWord[]; tail: TreeWord[] })[];
  };
}

/** The answer while the store's names are still being read. */
export interface Indexing {
  indexing: { share: number };
}

/** A method for each path under `/api/`. */
export interface ExplorerApi {
  overview(query: object): Promise<Overview>;
  search(query: { text: string; limit: number }): Promise<SearchHit[]>;
  entity(query: { entity: string }): Promise<Card>;
  neighbors(
    query: Paging & { entity: string; direction: Direction; relation?: string },
  ): Promise<{ id: string; neighbors: Link[]; more: boolean }>;
  'long-tail'(
    query: Paging & { maxNeighbors?: number; type?: string; relation?: string },
  ): Promise<{ entities: RankedEntity[]; more: boolean }>;
  predict(query: {
    run?: string;
    head?: string;
    relation: string;
    tail?: string;
    top: number;
    includeKnown: boolean;
  }): Promise<PredictedLinks>;
  sentence(query: { text: string; commonWords: boolean }): Promise<Sentence | Indexing>;
}

export type Endpoint = keyof ExplorerApi;
export type QueryOf<Name extends Endpoint> = Parameters<ExplorerApi[Name]>[0];
export type AnswerOf<Name extends Endpoint> = Awaited<ReturnType<ExplorerApi[Name]>>;
