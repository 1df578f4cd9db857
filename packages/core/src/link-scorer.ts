/**
 * Directed queries, column by column. With R relations, `relations[i] < R` asks (anchor, relation, ?), and
 * `relations[i] = R + relation` asks (?, relation, anchor).
 */
export interface LinkQueries {
  anchors: Int32Array;
  relations: Int32Array;
}

/** Any model that the ranker can evaluate and that prediction can ask. Higher scores are more plausible. */
export interface LinkScorer {
  /**
   * Scores every candidate entity for every query: [queries, candidates], valid until the next call.
   * Callers keep to few distinct sizes, since a compiled model pays for each new one.
   */
  score(queries: LinkQueries, candidates: Int32Array): Promise<Float32Array>;
  /** Does the slow work that these candidates need. Every rank calls it, before they divide the queries among them. */
  prepare?(candidates: Int32Array): Promise<void>;
}
