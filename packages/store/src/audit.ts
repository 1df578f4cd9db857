import type { GraphStore, HeldOutSplit, IndexedGraph, Split } from 'keplm/core';
import { allFacts, countUses, PairIndex } from './pair-index';

const MIN_CONFIDENCE = 0.8;
const MIN_SUPPORT = 3;

/** Counts of held-out triples. One triple may be in several. */
export interface SplitAudit {
  triples: number;
  alsoInTrain: number;
  unseenEntity: number;
  unseenRelation: number;
  /** (t, r, h) is in train. */
  mirrorInTrain: number;
  /** Some training triple links the same two entities, either way. */
  pairInTrain: number;
  /** It is in train, or follows from one training triple by one of the `rules`. */
  givenAway: number;
  /** Triples labelled as false in this split that some split holds as a fact. */
  falseNegatives: number;
}

/** Where `premise` links h to t, `conclusion` nearly always links t to h or, for a `duplicate`, h to t. */
export interface LeakRule {
  kind: 'symmetric' | 'inverse' | 'duplicate';
  premise: string;
  conclusion: string;
  /** The share of the premise's triples, in all splits, for which it holds. */
  confidence: number;
  /** Held-out triples that it derives from a training triple. */
  givesAway: Record<HeldOutSplit, number>;
}

export interface Audit extends Record<HeldOutSplit, SplitAudit> {
  /** Extra copies of a fact in the imported files, which the store dropped. */
  duplicates: Record<Split, number>;
  selfLoops: number;
  validAlsoInTest: number;
  rules: LeakRule[];
}

const ruleKey = (relationCount: number, premise: number, conclusion: number, reversed: boolean): number =>
  2 * (premise * relationCount + conclusion) + Number(reversed);

function findRules({ relations }: IndexedGraph, facts: PairIndex): Map<number, LeakRule> {
  const relationCount = relations.ids.length;
  const { triples } = facts;
  const premises = new Int32Array(relationCount);
  const support = new Map<number, number>();
  let premise = 0;
  const tally = (reversed: boolean) => (conclusion: number) => {
    if (!reversed && conclusion === premise) return;
    const key = ruleKey(relationCount, premise, conclusion, reversed);
    support.set(key, (support.get(key) ?? 0) + 1);
  };
  const [alongside, against] = [tally(false), tally(true)];
  for (let at = 0; at < triples.length; at += 3) {
    if (triples[at] === triples[at + 2]) continue;
    premises[(premise = triples[at + 1])]++;
    facts.forEach(triples[at], triples[at + 2], alongside);
    facts.forEach(triples[at + 2], triples[at], against);
  }

  const rules = new Map<number, LeakRule>();
  for (const [key, count] of support) {
    const [from, to] = [Math.floor(key / 2 / relationCount), Math.floor(key / 2) % relationCount];
    const confidence = count / premises[from];
    if (count < MIN_SUPPORT || confidence < MIN_CONFIDENCE) continue;
    rules.set(key, {
      kind: key % 2 === 0 ? 'duplicate' : from === to ? 'symmetric' : 'inverse',
      premise: relations.ids.get(from),
      conclusion: relations.ids.get(to),
      confidence,
      givesAway: { valid: 0, test: 0 },
    });
  }
  return rules;
}

function countShared(triples: Int32Array, index: PairIndex): number {
  let shared = 0;
  for (let at = 0; at < triples.length; at += 3) {
    if (index.relations(triples[at], triples[at + 2]).includes(triples[at + 1])) shared++;
  }
  return shared;
}

/** Finds what would make a score on the held-out splits mean less than it seems to. */
export async function auditStore(store: GraphStore): Promise<Audit> {
  return auditSnapshot(await store.snapshot(), (await store.stats()).repeatedRows);
}

/** The same, with the store let go. */
export async function auditSnapshot(graph: IndexedGraph, duplicates: Audit['duplicates']): Promise<Audit> {
  const [entityCount, relationCount] = [graph.entities.ids.length, graph.relations.ids.length];
  const facts = new PairIndex(await allFacts(graph), entityCount);
  const train = new PairIndex(graph.triples.train, entityCount);
  const uses = countUses(graph.triples.train, entityCount, relationCount);
  const rules = findRules(graph, facts);

  const auditSplit = (split: HeldOutSplit): SplitAudit => {
    const triples = graph.triples[split];
    const found = {
      alsoInTrain: 0,
      unseenEntity: 0,
      unseenRelation: 0,
      mirrorInTrain: 0,
      pairInTrain: 0,
      givenAway: 0,
    };
    for (let at = 0; at < triples.length; at += 3) {
      const [head, relation, tail] = [triples[at], triples[at + 1], triples[at + 2]];
      const forward = train.relations(head, tail);
      const backward = head === tail ? [] : train.relations(tail, head);
      const applying = [
        ...forward.map((premise) => rules.get(ruleKey(relationCount, premise, relation, false))),
        ...backward.map((premise) => rules.get(ruleKey(relationCount, premise, relation, true))),
      ].filter((rule) => rule !== undefined);
      for (const rule of applying) rule.givesAway[split]++;
      if (forward.includes(relation)) found.alsoInTrain++;
      if (uses.entities[head] === 0 || uses.entities[tail] === 0) found.unseenEntity++;
      if (uses.relations[relation] === 0) found.unseenRelation++;
      if (backward.includes(relation)) found.mirrorInTrain++;
      if (forward.length + backward.length > 0) found.pairInTrain++;
      if (forward.includes(relation) || applying.length > 0) found.givenAway++;
    }
    return { triples: triples.length / 3, ...found, falseNegatives: countShared(graph.negatives[split], facts) };
  };

  let selfLoops = 0;
  for (let at = 0; at < facts.triples.length; at += 3) if (facts.triples[at] === facts.triples[at + 2]) selfLoops++;
  const [valid, test] = [auditSplit('valid'), auditSplit('test')];
  return {
    duplicates,
    selfLoops,
    validAlsoInTest: countShared(graph.triples.valid, new PairIndex(graph.triples.test, entityCount)),
    valid,
    test,
    rules: [...rules.values()].sort((a, b) => b.givesAway.test - a.givesAway.test || b.confidence - a.confidence),
  };
}
