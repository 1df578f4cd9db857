import { type EntityText, type GraphBatch, unpackTriples } from 'keplm/core';

/** Narrows texts that several graphs share to one graph's ids, and puts names in place of type ids. */
export class SharedTexts {
  private readonly ids = { entity: new Set<string>(), relation: new Set<string>() };
  private readonly typeNames = new Map<string, string>();

  async *learnIds(batches: AsyncIterable<GraphBatch>): AsyncGenerator<GraphBatch> {
    for await (const batch of batches) {
      for (const { head, relation, tail } of batch.kind === 'triples' ? unpackTriples(batch) : []) {
        this.ids.entity.add(head).add(tail);
        this.ids.relation.add(relation);
      }
      yield batch;
    }
  }

  async learnTypeNames(batches: AsyncIterable<GraphBatch>): Promise<void> {
    for await (const batch of batches) {
      for (const { id, name } of batch.kind === 'text' ? batch.texts : []) this.typeNames.set(id, name ?? id);
    }
  }

  async *narrow(batches: AsyncIterable<GraphBatch>): AsyncGenerator<GraphBatch> {
    const withTypeNames = (text: EntityText): EntityText => ({
      ...text,
      types: text.types?.map((type) => this.typeNames.get(type) ?? type),
    });
    for await (const batch of batches) {
      if (batch.kind !== 'text') continue;
      yield { ...batch, texts: batch.texts.filter(({ id }) => this.ids[batch.of].has(id)).map(withTypeNames) };
    }
  }
}
