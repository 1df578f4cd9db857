// Both objectives are contests: an anchor must be nearer to its answer than to any of its rivals.
import * as tf from '@tensorflow/tfjs';
import { range, type DocumentRelation, type Random } from 'keplm/core';
import { hostTensor, unitVectors, type HostTensor, type Tensors } from 'keplm/engine';
import { MASKED } from '../shared';
import { pairKey } from './examples';

/** Each number is an index into the same vectors: those of entities, or of pairs. */
export interface Contest {
  anchor: number;
  answer: number;
  rivals: number[];
}

/** The entities of a window that the encoder reads, and what is known about them. */
export interface Cast {
  entities: number;
  facts: DocumentRelation[];
  withheld: ReadonlySet<string>;
}

/** Entity discrimination. Another true tail is no rival. */
export function tailContest({ entities, facts, withheld }: Cast, { head, relation, tail }: DocumentRelation): Contest {
  const tails = new Set(facts.filter((own) => own.head === head && own.relation === relation).map((own) => own.tail));
  const isRival = (other: number): boolean =>
    other !== head && !tails.has(other) && !withheld.has(pairKey(head, other));
  return { anchor: head, answer: tail, rivals: [...range(entities)].filter(isRival) };
}

/** A pair of entities under one of its relations. A pair with several is an item for each. */
export interface PairItem {
  /** These count all the entities of a pass, so no two windows share one. */
  head: number;
  tail: number;
  /** Absent for an unrelated pair. */
  relation?: string;
  /** All that the pair holds. */
  relations: readonly string[];
}

const UNRELATED_PAIRS = 32;

/** A window's facts, and a sample of its unrelated pairs. `first` is the number of its first entity in the pass. */
export function pairItems({ entities, facts, withheld }: Cast, first: number, random: Random): PairItem[] {
  const held = new Map<string, string[]>();
  for (const { head, relation, tail } of facts)
    held.set(pairKey(head, tail), [...new Set(held.get(pairKey(head, tail))).add(relation)]);
  const [related, unrelated]: PairItem[][] = [[], []];
  for (let head = 0; head < entities; head++) {
    for (let tail = 0; tail < entities; tail++) {
      const key = pairKey(head, tail);
      if (head === tail || withheld.has(key)) continue;
      const item = { head: first + head, tail: first + tail, relations: held.get(key) ?? [] };
      if (item.relations.length === 0) unrelated.push(item);
      for (const relation of item.relations) related.push({ ...item, relation });
    }
  }
  return [...related, ...random.shuffle(unrelated).slice(0, UNRELATED_PAIRS)];
}

/** Half of their vectors would be identical. */
const overlap = (a: PairItem, b: PairItem): boolean => a.head === b.head || a.tail === b.tail;

/** Relation discrimination. The items of a relation are coupled at random, and each of a couple answers the other. */
export function relationContests(items: readonly PairItem[], negatives: number, random: Random): Contest[] {
  const pool = range(items.length);
  function rivalsOf(anchor: PairItem): number[] {
    const rivals: number[] = [];
    // A shuffle that stops once it has found enough.
    for (let at = 0; at < pool.length && rivals.length < negatives; at++) {
      const drawn = at + random.below(pool.length - at);
      [pool[at], pool[drawn]] = [pool[drawn], pool[at]];
      const item = items[pool[at]];
      if (!overlap(anchor, item) && !item.relations.includes(anchor.relation!)) rivals.push(pool[at]);
    }
    return rivals;
  }
  const waiting = new Map<string, number[]>();
  const contests: Contest[] = [];
  for (const anchor of random.permutation(items.length)) {
    const { relation } = items[anchor];
    if (relation === undefined) continue;
    if (!waiting.has(relation)) waiting.set(relation, []);
    const singles = waiting.get(relation)!;
    const place = singles.findIndex((other) => !overlap(items[anchor], items[other]));
    if (place < 0) singles.push(anchor);
    else {
      const [answer] = singles.splice(place, 1);
      contests.push({ anchor, answer, rivals: rivalsOf(items[anchor]) });
      contests.push({ anchor: answer, answer: anchor, rivals: rivalsOf(items[answer]) });
    }
  }
  return contests.filter(({ rivals }) => rivals.length > 0);
}

/** A row for each vector, whether or not it is an anchor. */
export interface ContestFeeds {
  /** [slots, slots]: 1 for an anchor's answer and rivals. */
  entrants: HostTensor<Float32Array>;
  answers: HostTensor<Int32Array>;
  /** [slots]: above 0 for anchors. */
  weights: HostTensor<Float32Array>;
}

export function contestFeeds(contests: readonly Contest[], slots: number): ContestFeeds {
  const entrants = hostTensor(new Float32Array(slots * slots), [slots, slots]);
  const [answers, weights] = [hostTensor(new Int32Array(slots)), hostTensor(new Float32Array(slots))];
  for (const { anchor, answer, rivals } of contests) {
    for (const entrant of [answer, ...rivals]) entrants.data[anchor * slots + entrant] = 1;
    answers.data[anchor] = answer;
    weights.data[anchor] = 1;
  }
  return { entrants, answers, weights };
}

/** [slots, slots], from `vectors` [slots, any width]: the entrants' cosines over the temperature. */
export function contestLogits(vectors: tf.Tensor, { entrants }: Tensors<ContestFeeds>, temperature: number): tf.Tensor {
  const units = unitVectors(vectors);
  return tf.add(tf.mul(tf.matMul(units, units, false, true), 1 / temperature), tf.mul(tf.sub(entrants, 1), MASKED));
}
