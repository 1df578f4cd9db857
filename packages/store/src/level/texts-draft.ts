import type { EntityText } from 'keplm/core';
import { groupRows } from '../adjacency';
import type { DictionaryDraft } from './dictionary';
import { IntList, RowList, StringList } from './lists';
import type { StoredAdjacency } from './stored-adjacency';
import { hashLabel, parseList, type StoredTexts } from './stored-texts';
import type { StoredStrings } from './strings';
import type { Draft } from './version';

const LABELS_PER_BUCKET = 8;

const distinct = (values: string[]): string[] => [...new Set(values)].filter((value) => value !== '');

/** New values for one of the string columns, kept until it is rewritten. */
class ColumnDraft {
  private readonly values = new StringList();
  /** By term: the number of its latest value plus one, or 0. */
  private readonly latest = new IntList();
  /** By value: likewise for the value of the same term before it. */
  private readonly earlier = new IntList();

  /** Without `accumulates`, only the latest value counts. */
  constructor(
    private readonly name: string,
    private readonly base: StoredStrings,
    private readonly accumulates: boolean,
  ) {}

  add(term: number, value: string): void {
    const latest = this.latest.extend(term + 1);
    this.values.pushText(value);
    if (this.accumulates) this.earlier.push(latest[term]);
    latest[term] = this.values.length;
  }

  private merged(stored: string, latest: number): string {
    const lists: string[][] = [];
    for (let value = latest; value > 0; value = this.earlier.values[value - 1]) {
      lists.push(parseList(this.values.get(value - 1)));
    }
    return JSON.stringify(distinct([parseList(stored), ...lists.reverse()].flat()));
  }

  async write(draft: Draft): Promise<void> {
    if (this.values.length === 0) return;
    const { writer } = draft;
    const stored = this.base.load();
    const termCount = Math.max(stored.length, this.latest.length);
    const latest = this.latest.extend(termCount);
    const offsets = new Int32Array(termCount + 1);
    const copy = ({ bytes, offsets: { values } }: StringList, index: number): number =>
      writer.append(bytes, values[index], values[index + 1]);
    for (let term = 0, total = 0; term < termCount; term++) {
      const value = latest[term] - 1;
      const had = term < stored.length && stored.offsets.values[term + 1] > stored.offsets.values[term];
      if (value < 0) total += had ? copy(stored, term) : 0;
      else if (!this.accumulates || (!had && this.earlier.values[value] === 0)) total += copy(this.values, value);
      else total += writer.appendText(this.merged(had ? stored.get(term) : '', value + 1));
      offsets[term + 1] = StringList.checkSize(total);
      if (writer.full) await writer.flush();
    }
    draft.finish(`${this.name}/bytes`);
    draft.put(`${this.name}/offsets`, offsets);
  }
}

/** New words about entities or relations. Descriptions go straight to disk: they can outweigh all else tenfold. */
export class TextsDraft {
  private readonly columns: Record<'names' | 'aliases' | 'types', ColumnDraft>;
  readonly labels: LabelsDraft;
  private places?: IntList;

  constructor(
    private readonly draft: Draft,
    private readonly base: StoredTexts,
    private readonly dictionary: DictionaryDraft,
  ) {
    const { name } = base.dictionary;
    this.labels = new LabelsDraft(base.labels);
    this.columns = {
      names: new ColumnDraft(`${name}/names`, base.names, false),
      aliases: new ColumnDraft(`${name}/aliases`, base.aliases, true),
      types: new ColumnDraft(`${name}/types`, base.types, true),
    };
  }

  async add(texts: EntityText[]): Promise<void> {
    const ids = new StringList();
    for (const { id } of texts) ids.pushText(id);
    const terms = this.dictionary.interner.internAll(ids.bytes, ids.offsets.view());
    for (let i = 0; i < texts.length; i++) {
      this.addLabels(terms[i], texts[i]);
      const { description } = texts[i];
      if (description) this.addDescription(terms[i], description);
      if (this.draft.writer.full) await this.draft.writer.flush();
    }
  }

  private addLabels(term: number, { name, aliases, types }: EntityText): void {
    if (name) {
      this.columns.names.add(term, name);
      this.labels.add(term, name);
    }
    if (aliases && (aliases = distinct(aliases)).length > 0) {
      this.columns.aliases.add(term, JSON.stringify(aliases));
      for (const alias of aliases) this.labels.add(term, alias);
    }
    if (types && (types = distinct(types)).length > 0) this.columns.types.add(term, JSON.stringify(types));
  }

  private addDescription(term: number, description: string): void {
    const places = (this.places ??= new IntList(this.base.places.allInts())).extend(3 * term + 3);
    const { base, draft } = this;
    const storedBytes = base.places.int(3 * term + 2);
    // Repeating an import must not store each description again.
    if (storedBytes > 0 && storedBytes === Buffer.byteLength(description) && base.description(term) === description) {
      for (let at = 3 * term; at < 3 * term + 3; at++) places[at] = base.places.int(at);
      return;
    }
    [places[3 * term], places[3 * term + 1]] = draft.writer.position;
    places[3 * term + 2] = draft.writer.appendText(description);
  }

  async write(): Promise<void> {
    const { base, draft } = this;
    if (this.places) draft.put(`${base.dictionary.name}/places`, this.places.view());
    for (const column of Object.values(this.columns)) await column.write(draft);
  }
}

/** New rows for the index of names and aliases. It is sorted last, when the words themselves have been let go. */
export class LabelsDraft {
  private readonly rows = new RowList();

  constructor(private readonly base: StoredAdjacency) {}

  add(term: number, label: string): void {
    this.rows.push(0, term, hashLabel(label));
  }

  get changed(): boolean {
    return this.rows.count > 0;
  }

  async write(draft: Draft): Promise<void> {
    if (!this.changed) return;
    const buckets = 2 ** Math.ceil(Math.log2(1 + (this.rows.count + this.base.rowCount) / LABELS_PER_BUCKET));
    const blocks = [...this.rows.take(), this.base.loadRows()];
    for (const rows of blocks) {
      for (let at = 0; at < rows.length; at += 3) rows[at] = rows[at + 2] & (buckets - 1);
    }
    this.base.replace(draft, await groupRows(blocks, buckets));
    await draft.writer.settled();
  }
}
