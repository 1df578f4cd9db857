import type { EntityText, Triple } from 'keplm/core';
import { withRoom } from '../string-table';
import type { FactIndex } from './facts';
import { NONE, PhraseIndex } from './phrase-index';
import { CAPITAL, FLAGS, LETTER, SMALL, Tokens } from './tokens';

/** The relation of the literals that hold a corpus's link counts, so that any store can keep them. */
export const LINK_COUNT = 'link count';

/** Of the `documents` that hold the phrase, `links` mark it as this entity. */
export const linkCountTriple = (id: string, phrase: string, links: number, documents: number): Triple => ({
  head: id,
  relation: LINK_COUNT,
  tail: `${links}/${documents} ${phrase}`,
  literal: true,
});

/** How a name is written: `aspirin` or `Political philosophy`, `Paris` or `New York`, and `WHO`. */
export const [ANY_CASE, PROPER, ACRONYM] = [0, 1, 2];
/** A row's value is the entity, whether this is its name or only an alias, and two bits of spelling. */
const [IS_NAME, ENTITY_SHIFT] = [4, 3];

/** Context chooses among this many of a name's entities. */
const MAX_CANDIDATES = 32;
/** An entity's aliases are checked for repeats this far back. */
const REPEAT_WINDOW = 16;
const QUALIFIED = /^(.*?\S) ?[(（[][^()（）[\]]+[)）\]]$/;

function spellingOf(tokens: Tokens): number {
  if (!(tokens.flags & CAPITAL)) return ANY_CASE;
  if (!(tokens.flags & SMALL)) return ACRONYM;
  const rest = tokens.flagsOf(1, tokens.count);
  // Titles begin with a capital whatever they name.
  return rest & LETTER && !(rest & CAPITAL) && tokens.get(0, FLAGS) & SMALL ? ANY_CASE : PROPER;
}

/** What each entity is called, and how likely each is to be the one meant. */
export class Names {
  readonly phrases: PhraseIndex;
  private readonly tokens = new Tokens();
  /** [countedRows, 2]: links and documents. Counted phrases are added before any other. */
  private counts: Int32Array = new Int32Array(0);
  private countedRows = 0;

  constructor(
    private readonly facts: FactIndex,
    entities: number,
  ) {
    this.phrases = new PhraseIndex(3 * entities);
  }

  addCount(entity: number, literal: string): void {
    const [, links, documents, phrase] = /^(\d+)\/(\d+) (.+)$/s.exec(literal) ?? [];
    if (!phrase || this.addPhrase(entity, phrase, 0, this.phrases.rowCount) === NONE) return;
    this.counts = withRoom(this.counts, 2 * ++this.countedRows);
    this.counts.set([Number(links), Number(documents)], 2 * this.countedRows - 2);
  }

  /** An entity without a name goes by its id, or by the last part of its IRI. */
  addText(entity: number, { id, name, aliases = [] }: EntityText): void {
    const first = this.phrases.rowCount;
    const add = (label: string, isName: number): void => {
      const since = Math.max(first, this.phrases.rowCount - REPEAT_WINDOW);
      this.addPhrase(entity, label, isName, since);
      // "Mercury (planet)" is written "Mercury".
      const bare = ')）]'.includes(label[label.length - 1]) && label.length < 200 && QUALIFIED.exec(label)?.[1];
      if (bare && bare !== name) this.addPhrase(entity, bare, 0, since);
    };
    add(name ?? id.replace(/^https?:.*[/#](?=.)/, ''), IS_NAME);
    for (const alias of aliases) add(alias, 0);
  }

  finish(): void {
    this.phrases.finish((row) => this.weight(row), MAX_CANDIDATES);
  }

  /** The first row of the phrase that is exactly this text. */
  find(text: string): number {
    return this.phrases.find(this.tokens.read(text));
  }

  entity(row: number): number {
    return this.phrases.value(row) >> ENTITY_SHIFT;
  }

  spelling(row: number): number {
    return this.phrases.value(row) & 3;
  }

  /** In proportion to the prior: the links where they were counted, and otherwise by how well known the entity is. */
  weight(row: number): number {
    const fame = Math.sqrt(1 + this.facts.count(this.entity(row))) * (this.phrases.value(row) & IS_NAME ? 2 : 1);
    if (this.countedRows === 0) return fame;
    return row < this.countedRows ? this.counts[2 * row] : fame / (fame + 10);
  }

  /** The share of the documents that hold this phrase in which it is a link. Undefined if it was never counted. */
  linkShare(firstRow: number): number | undefined {
    let [links, documents] = [0, 0];
    for (let row = firstRow; row !== NONE && row < this.countedRows; row = this.phrases.next(row)) {
      links += this.counts[2 * row];
      documents = Math.max(documents, this.counts[2 * row + 1]);
    }
    // One more document, so that a single sighting is no certainty.
    return links === 0 ? undefined : links / (documents + 1);
  }

  private addPhrase(entity: number, phrase: string, isName: number, since: number): number {
    const tokens = this.tokens.read(phrase);
    return this.phrases.add(tokens, tokens.count, (entity << ENTITY_SHIFT) | isName | spellingOf(tokens), since);
  }
}
