import { StringTable, withRoom } from 'keplm/corpus';
import type { List } from '../shared';
import { keyOf, type Candidate, type Quote } from './match';
import type { PhraseMapping } from './phrases';

export interface Statement extends Record<'head' | 'relation' | 'tail', Quote> {
  document: number;
  sentence: number;
  score: number;
}

/** Each part is the store's id where it was mapped, and otherwise the text's words. */
export interface ExtractedFact extends Record<'head' | 'relation' | 'tail', string> {
  /** All three parts were mapped, or one or two, or none. */
  kind: 'mapped' | 'partial' | 'unmapped';
  /** The best matching degree. */
  score: number;
  /** The best first. */
  sources: Statement[];
}

/** Keeps a line of output far below what `kg import` reads. */
const MOST_SOURCES = 10_000;

/** Maps candidates and merges those that say the same. Memory holds a key for each fact and 8 bytes for each candidate. */
export class FactMerger {
  private readonly keys = new StringTable();
  /** A chain of candidates for each fact, by index plus one: its latest, and each one's previous. */
  private latest: Int32Array = new Int32Array(0);
  private readonly previous: Int32Array;
  private readonly mappings: Map<string, PhraseMapping>;

  constructor(
    private readonly candidates: List<Candidate>,
    mappings: readonly PhraseMapping[],
    private readonly keeps: (phrase: string) => boolean,
  ) {
    this.previous = new Int32Array(candidates.length);
    this.mappings = new Map(mappings.map((mapping) => [mapping.phrase, mapping]));
  }

  /** Facts so far, which are numbered in the order of their first sight. */
  get length(): number {
    return this.keys.length;
  }

  add(index: number): void {
    const candidate = this.candidates.get(index);
    if (!this.keeps(candidate.phrase)) return;
    const { head, relation, tail } = this.mapped(candidate);
    const fact = this.keys.intern([head, relation, tail].map(keyOf).join());
    this.latest = withRoom(this.latest, fact + 1);
    [this.previous[index], this.latest[fact]] = [this.latest[fact], index + 1];
  }

  get(fact: number): ExtractedFact {
    const all: Statement[] = [];
    for (let link = this.latest[fact]; link > 0; link = this.previous[link - 1])
      all.push(this.mapped(this.candidates.get(link - 1)));
    const sources = all
      .reverse()
      .sort((a, b) => b.score - a.score)
      .slice(0, MOST_SOURCES);
    const parts = [sources[0].head, sources[0].relation, sources[0].tail];
    const [head, relation, tail] = parts.map(({ id, text }) => id ?? text);
    const mapped = parts.filter(({ id }) => id !== undefined).length;
    const kind = mapped === parts.length ? 'mapped' : mapped > 0 ? 'partial' : 'unmapped';
    return { head, relation, tail, kind, score: sources[0].score, sources };
  }

  private mapped({ document, sentence, first, between, second, phrase, score }: Candidate): Statement {
    const { relation: id, reversed } = this.mappings.get(phrase) ?? {};
    const [head, tail] = reversed ? [second, first] : [first, second];
    return { document, sentence, head, relation: { ...between, id }, tail, score };
  }
}
