import type { EntityText, IndexedGraph, Triple } from 'keplm/core';
import { StringTable, withRoom } from '../string-table';
import { FactIndex } from './facts';
import { Names } from './names';

/** All that a linker keeps of a graph. Entities have the snapshot's numbers, and those with only text follow them. */
export class Lexicon {
  readonly ids: StringTable;
  readonly facts: FactIndex;
  readonly names: Names;
  readonly relations: IndexedGraph['relations'];
  private readonly linkedNames: IndexedGraph['entities']['names'];
  /** The names of entities with only text, and lists of types as JSON. The first is empty. */
  private readonly texts = new StringTable();
  /** Into `texts`: by entity less the snapshot's count, and by entity. */
  private nameOf: Int32Array = new Int32Array(0);
  private typesOf: Int32Array = new Int32Array(0);
  private readonly described: Uint8Array;

  constructor({ entities, relations, triples }: IndexedGraph) {
    this.ids = new StringTable(entities.ids);
    this.facts = new FactIndex(triples.train, entities.ids.length);
    this.names = new Names(this.facts, entities.ids.length);
    [this.relations, this.linkedNames] = [relations, entities.names];
    this.described = new Uint8Array(entities.ids.length);
    this.texts.intern('');
  }

  /** Before any text. */
  addLinkCount({ head, tail }: Triple): void {
    this.names.addCount(this.ids.intern(head), tail);
  }

  addText(text: EntityText): void {
    const entity = this.ids.intern(text.id);
    const extra = entity - this.linkedNames.length;
    if (extra < 0) this.described[entity] = 1;
    else (this.nameOf = withRoom(this.nameOf, extra + 1))[extra] = this.texts.intern(text.name ?? '');
    if (text.types?.length) {
      (this.typesOf = withRoom(this.typesOf, entity + 1))[entity] = this.texts.intern(JSON.stringify(text.types));
    }
    this.names.addText(entity, extra < 0 && !text.name ? { ...text, name: this.ownName(entity) } : text);
  }

  finish(): this {
    this.described.forEach((done, entity) => done || this.addText({ id: this.ids.get(entity) }));
    this.names.finish();
    return this;
  }

  ownName(entity: number): string | undefined {
    const extra = entity - this.linkedNames.length;
    return (extra < 0 ? this.linkedNames.get(entity) : this.texts.get(this.nameOf[extra] ?? 0)) || undefined;
  }

  types(entity: number): string[] | undefined {
    return this.typesOf[entity] ? (JSON.parse(this.texts.get(this.typesOf[entity])) as string[]) : undefined;
  }
}
