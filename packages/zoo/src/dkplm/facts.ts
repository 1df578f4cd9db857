import type { IndexedGraph, Random, Vocabulary } from 'keplm/core';
import { FactIndex } from 'keplm/corpus';

/** A fact as one of its ends sees it, in words. */
export interface MentionFact {
  other: string;
  relation: string;
  isHead: boolean;
  /** Of the mentioned entity itself. Empty where it has none. */
  description: string;
}

const nameOf = ({ names, ids }: Vocabulary, index: number): string => names.get(index).trim() || ids.get(index);

/** Draws from a graph's training facts. */
export class FactSource {
  constructor(
    private readonly graph: IndexedGraph,
    private readonly facts: FactIndex,
  ) {}

  /** The same heads and relations, with the tails dealt out at random. Each entity keeps its count of facts. */
  shuffled(random: Random): FactSource {
    const { triples, entities } = this.graph;
    const order = random.permutation(triples.train.length / 3);
    const dealt = triples.train.map((value, at) => (at % 3 === 2 ? triples.train[3 * order[(at - 2) / 3] + 2] : value));
    return new FactSource(this.graph, new FactIndex(dealt, entities.ids.length));
  }

  /** One of the entity's facts about another, if it has any. */
  draw(entity: number, random: Random): MentionFact | undefined {
    const { entities, relations } = this.graph;
    const count = this.facts.count(entity);
    const first = random.below(count);
    for (let tried = 0; tried < count; tried++) {
      const [head, relation, tail] = this.facts.at(entity, (first + tried) % count);
      if (head === tail) continue;
      return {
        other: nameOf(entities, head === entity ? tail : head),
        relation: nameOf(relations, relation),
        isHead: head === entity,
        description: entities.descriptions?.get(entity).trim() ?? '',
      };
    }
    return undefined;
  }

  /** For each document, a fact for each of the mentions that `detectMentions` gave. */
  drawFor(detected: readonly Map<number, number>[], random: Random): (MentionFact | undefined)[][] {
    return detected.map((entities) => {
      const facts: (MentionFact | undefined)[] = [];
      for (const [mention, entity] of entities) facts[mention] = this.draw(entity, random);
      return facts;
    });
  }
}
