import { foldLabel, formatBytes, KgError, range, StringColumn, type EntityText } from 'keplm/core';
import { groupRows } from '../adjacency';
import type { Dictionary } from './dictionary';
import type { PagedArray } from './pages';
import { StoredAdjacency } from './stored-adjacency';
import { StoredStrings } from './strings';
import type { Version } from './version';

const TEXTS_PER_PAGE = 1024;
const GATHERED_BYTES = 2 ** 27;
const MAX_COLUMN_BYTES = 2 ** 32 - 1;

export function checkColumnSize(bytes: number): void {
  if (bytes <= MAX_COLUMN_BYTES) return;
  const problem = `The descriptions take ${formatBytes(bytes)} or more, and a snapshot holds up to 4 GiB of them`;
  throw new KgError('KG_LIMIT', problem, 'Import shorter descriptions');
}

/** 31 bits of FNV-1a over the folded label's UTF-16 units. Part of the store's format. */
export function hashLabel(label: string): number {
  const folded = foldLabel(label);
  let hash = 0x811c9dc5 | 0;
  for (let at = 0; at < folded.length; at++) hash = Math.imul(hash ^ folded.charCodeAt(at), 0x01000193);
  return (hash ^ (hash >>> 16)) & 0x7fffffff;
}

export const parseList = (json: string): string[] => (json === '' ? [] : (JSON.parse(json) as string[]));

/** The words about entities or about relations, by term. */
export class StoredTexts {
  readonly names: StoredStrings;
  /** JSON arrays, as are `types`. */
  readonly aliases: StoredStrings;
  readonly types: StoredStrings;
  /** Rows of [bucket, term, hash] for names and aliases. A replaced name may linger, so hits need checking. */
  readonly labels: StoredAdjacency;
  /** [terms, 3]: the page, the offset in it and the length of each description. */
  readonly places: PagedArray;

  constructor(
    private readonly version: Version,
    readonly dictionary: Dictionary,
  ) {
    const { name } = dictionary;
    this.names = new StoredStrings(version, `${name}/names`);
    this.aliases = new StoredStrings(version, `${name}/aliases`);
    this.types = new StoredStrings(version, `${name}/types`);
    this.labels = new StoredAdjacency(version, `${name}/labels`);
    this.places = version.array(`${name}/places`);
  }

  description(term: number): string {
    const bytes = Buffer.allocUnsafe(this.places.int(3 * term + 2));
    this.version.reader.copy(this.places.int(3 * term), this.places.int(3 * term + 1), bytes);
    return bytes.toString();
  }

  get(term: number, withDescription = true): EntityText {
    return this.textWith(term, withDescription ? this.description(term) : undefined);
  }

  private textWith(term: number, description?: string): EntityText {
    const text: EntityText = { id: this.dictionary.ids.get(term) };
    const [name, aliases, types] = [this.names.get(term), this.aliases.get(term), this.types.get(term)];
    if (name) text.name = name;
    if (aliases) text.aliases = parseList(aliases);
    if (description) text.description = description;
    if (types) text.types = parseList(types);
    return text;
  }

  /**
   * Every term's text, in order. Descriptions lie in the order of their file, so that fetching each alone would read a
   * whole page for it. They are gathered for many terms at a time.
   */
  async *pages(withDescriptions: boolean): AsyncGenerator<EntityText[]> {
    const count = this.dictionary.ids.length;
    for (let first = 0, end = 0; first < count; first = end) {
      for (let bytes = 0; end < count && bytes < GATHERED_BYTES; end++)
        bytes += withDescriptions ? this.places.int(3 * end + 2) : 0;
      const terms = range(end - first).map((at) => first + at);
      const descriptions = withDescriptions ? await this.gatherDescriptions(terms) : undefined;
      for (let from = 0; from < terms.length; from += TEXTS_PER_PAGE)
        yield Array.from(terms.subarray(from, from + TEXTS_PER_PAGE), (term) =>
          this.textWith(term, descriptions?.get(term - first)),
        );
    }
  }

  findByLabel(label: string): EntityText[] {
    const { labels } = this;
    if (labels.keyCount === 0) return [];
    const [hash, folded] = [hashLabel(label), foldLabel(label)];
    const bucket = hash & (labels.keyCount - 1);
    const found: EntityText[] = [];
    for (let row = labels.seek(bucket, hash), end = labels.seek(bucket, hash + 1); row < end; row++) {
      const text = this.get(labels.label(row), false);
      if ([text.name, ...(text.aliases ?? [])].some((own) => own && foldLabel(own) === folded)) found.push(text);
    }
    return found;
  }

  /** The descriptions of `terms`, in that order. They are read in the order in which they lie, each page once. */
  async gatherDescriptions(terms: Int32Array): Promise<StringColumn> {
    const places = this.places.allInts();
    const offsets = new Uint32Array(terms.length + 1);
    const rows = new Int32Array(3 * terms.length); // page, position in `terms`, offset in the page
    let total = 0;
    for (let i = 0; i < terms.length; i++) {
      const at = 3 * terms[i];
      offsets[i + 1] = total += places[at + 2] ?? 0;
      rows[3 * i] = places[at] ?? 0;
      rows[3 * i + 1] = i;
      rows[3 * i + 2] = places[at + 1] ?? 0;
    }
    checkColumnSize(total);
    const bytes = Buffer.allocUnsafeSlow(total);
    const { starts, pairs } = await groupRows([rows], this.version.manifest.nextPage + 1);
    for (let page = 0; page < starts.length - 1; page++) {
      for (let row = starts[page]; row < starts[page + 1]; row++) {
        const i = pairs[2 * row];
        const target = new Uint8Array(bytes.buffer, offsets[i], offsets[i + 1] - offsets[i]);
        this.version.reader.copy(page, pairs[2 * row + 1], target);
      }
    }
    return new StringColumn(bytes, offsets);
  }
}
