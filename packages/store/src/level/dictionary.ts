import { hashId, Interner } from './interner';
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
  /** Terms below this are their own dense index, as all are when links come first, and need no look-up. */
  private aligned = 0;

  constructor(private readonly base: Dictionary) {
    const ids = base.ids.load();
    this.interner.internAll(ids.bytes, ids.offsets.view());
    this.terms = new IntList(base.terms.allInts());
    this.denses = new IntList(base.denses.allInts());
  }

  get termCount(): number {
    return this.interner.strings.length;
  }

  get denseCount(): number {
    return this.terms.length;
  }

  /** Turns the terms in `fields` of `rows` ([count, 3]) into dense indexes, giving out new ones as needed. */
  link(rows: Int32Array, fields: readonly number[]): void {
    const denses = this.denses.extend(this.termCount);
    while (this.aligned < denses.length && denses[this.aligned] === this.aligned + 1) this.aligned++;
    const { aligned } = this;
    for (let row = 0; row < rows.length; row += 3) {
      for (let i = 0; i < fields.length; i++) {
        const term = rows[row + fields[i]];
        if (term < aligned) continue;
        if (denses[term] === 0) {
          this.terms.push(term);
          denses[term] = this.terms.length;
        }
        rows[row + fields[i]] = denses[term] - 1;
      }
    }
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
