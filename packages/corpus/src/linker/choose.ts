import type { FactIndex } from './facts';
import type { Names } from './names';
import { NONE } from './phrase-index';

/** A name to be settled. Its entity is given, or else is one of those of the phrase at `row`. */
export interface Question {
  row: number;
  entity?: number;
  /** It counts as evidence for no other. */
  doubtful?: boolean;
}

export interface Choice {
  /** NONE where there is no candidate. */
  entity: number;
  /** Whether a fact joins it to a likely entity of another name in the text. */
  supported: boolean;
}

interface Candidate {
  entity: number;
  prior: number;
  support: number;
  question: Question;
  /** The last neighbour that supported it, so that two facts between one pair count once. */
  supporter?: Candidate;
}

/** A fact shared with one certain entity outweighs a prior this many times higher. */
const CONTEXT_WEIGHT = 30;
/** Support below this comes from unlikely readings of the other names. */
const LEAST_SUPPORT = 0.5;

function candidatesOf(question: Question, names: Names, accept?: (entity: number) => boolean): Candidate[] {
  if (question.entity !== undefined) return [{ entity: question.entity, prior: 1, support: 0, question }];
  const candidates: Candidate[] = [];
  let total = 0;
  for (let row = question.row; row !== NONE; row = names.phrases.next(row)) {
    const entity = names.entity(row);
    if (accept?.(entity) === false || candidates.some((earlier) => earlier.entity === entity)) continue;
    const prior = names.weight(row);
    candidates.push({ entity, prior, support: 0, question });
    total += prior;
  }
  for (const candidate of candidates) candidate.prior /= total;
  return candidates;
}

function lend(from: Candidate, to: Candidate): void {
  if (from.question.doubtful || from.question === to.question || to.supporter === from) return;
  to.support += from.prior;
  to.supporter = from;
}

/** Settles each name by its prior, raised by the priors of the other names' candidates that it shares a fact with. */
export function choose(
  questions: Question[],
  names: Names,
  facts: FactIndex,
  accept?: (entity: number) => boolean,
): Choice[] {
  const lists = questions.map((question) => candidatesOf(question, names, accept));
  if (lists.some((list, at) => list.length > 1 || questions[at].doubtful)) {
    const byEntity = new Map<number, Candidate[]>();
    for (const list of lists) {
      for (const candidate of list) {
        const same = byEntity.get(candidate.entity);
        if (same) same.push(candidate);
        else byEntity.set(candidate.entity, [candidate]);
      }
    }
    const join = (heads: Candidate[], _: unknown, tails: Candidate[]): void => {
      for (const head of heads) {
        for (const tail of tails) {
          lend(head, tail);
          lend(tail, head);
        }
      }
    };
    facts.among(byEntity, join);
    // "Obama" after "Barack Obama": another name of the same entity is as good as a fact.
    for (const same of byEntity.values()) if (same.length > 1) join(same, undefined, same);
  }
  const score = ({ prior, support }: Candidate): number => prior * (1 + CONTEXT_WEIGHT * support);
  return lists.map((list) => {
    if (list.length === 0) return { entity: NONE, supported: false };
    const best = list.reduce((most, candidate) => (score(candidate) > score(most) ? candidate : most));
    return { entity: best.entity, supported: best.support >= LEAST_SUPPORT };
  });
}
