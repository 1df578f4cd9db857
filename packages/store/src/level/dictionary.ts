import type { StringColumn, TripleBatch } from 'keplm/core';
import { hashId, Interner, type Cells } from './interner';
import { IntList } from './lists';
import type { PagedArray } from './pages';
import { StoredStrings } from './strings';
import type { Draft, Version } from './version';

export type DictionaryName = 'entity' | 'relation' | 'value';
export const ABSENT = -1;

/**
 * Every id has a term number, in the order of first sight anywhere. One that occurs in a link also has a dense index,
 * in the order of first links. So text may come first, or name strangers, and a snapshot still has no gaps.
 */
export class Dictionary {
  readonly ids: StoredStrings;
  /** By dense index. */
  readonly terms: PagedArray;
  /** By term: the dense index plus one, or 0. */
  readonly denses: PagedArray;
  private readonly index: PagedArray;

  constructor(
    version: Version,
    readonly name: DictionaryName,
  ) {
    this.ids = new StoredStrings(version, `${name}/ids`);
    this.terms = version.array(`${name}/terms`);
    this.denses = version.array(`${name}/denses`);
    this.index = version.array(`${name}/index`);
  }

  termOf(id: string): number {
    const mask = this.index.length - 1;
    for (let slot = hashId(id); this.index.length > 0; slot++) {
      const term = this.index.int(slot & mask) - 1;
      if (term === ABSENT || this.ids.get(term) === id) return term;
    }
    return ABSENT;
  }

  denseOfTerm(term: number): number {
    return term === ABSENT ? ABSENT : this.denses.int(term) - 1;
  }

  denseOf(id: string): number {
    return this.denseOfTerm(this.termOf(id));
  }

  idOfDense(dense: number): string {
    return this.ids.get(this.terms.int(dense));
  }
}

/** A dictionary in memory, taking new ids. */
export class DictionaryDraft {
  readonly interner = new Interner();
  private readonly terms: IntList;
  private readonly denses: IntList;
  /** While links come first, each term is its own dense index and needs no look-up. */
  private aligned: boolean;

  constructor(private readonly base: Dictionary) {
    const ids = base.ids.load();
    this.interner.internAll(ids.bytes, ids.offsets.view());
    this.terms = new IntList(base.terms.allInts());
    this.denses = new IntList(base.denses.allInts());
    this.aligned = this.terms.view().every((term, dense) => term === dense);
  }

  get termCount(): number {
    return this.interner.strings.length;
  }

  get denseCount(): number {
    return this.terms.length;
  }

  /** Turns the terms in the `cells` of `rows` into dense indexes, giving out new ones as needed. */
  private link(rows: Int32Array, [cell, step, nextStep]: Cells): void {
    const denses = this.denses.extend(this.termCount);
    for (const toggle = step ^ nextStep; cell < rows.length; cell += step, step ^= toggle) {
      const term = rows[cell];
      if (denses[term] === 0) {
        this.terms.push(term);
        denses[term] = this.terms.length;
      }
      rows[cell] = denses[term] - 1;
    }
  }

  /** Writes the number of each of the `cells` to `rows`: its term for literals, and otherwise its dense index. */
  number({ bytes, spans, role }: TripleBatch, cells: Cells, rows: Int32Array): void {
    const allLinked = this.denseCount === this.termCount;
    this.interner.intern(bytes, spans, cells, rows);
    if (role === 'literal') return;
    if (!(this.aligned &&= allLinked)) return this.link(rows, cells);
    const denses = this.denses.extend(this.termCount);
    for (let term = this.denseCount; term < this.termCount; term++) {
      this.terms.push(term);
      denses[term] = term + 1;
    }
  }

  /** Gives out dense indexes in the order of `ids`, ahead of the links that they occur in. */
  reserve({ bytes, offsets }: StringColumn): void {
    this.link(this.interner.internAll(bytes, Int32Array.from(offsets)), [0, 1, 1]);
    this.aligned = false;
  }

  write(draft: Draft): void {
    const { name, ids, terms } = this.base;
    if (this.termCount > ids.length) {
      draft.put(`${name}/ids/bytes`, this.interner.strings.view());
      draft.put(`${name}/ids/offsets`, this.interner.strings.offsets.view());
      draft.put(`${name}/index`, this.interner.index());
    }
    if (this.denseCount > terms.length) {
      draft.put(`${name}/terms`, this.terms.view());
      draft.put(`${name}/denses`, this.denses.view());
    }
  }
}
