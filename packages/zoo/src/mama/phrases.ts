import { StringCounts, StringTable, type Linker } from 'keplm/corpus';
import { keyOf, type Candidate } from './match';

/** What a normalised phrase means in the store. */
export interface PhraseMapping {
  phrase: string;
  relation: string;
  /** The relation's head is the one that follows the phrase. */
  reversed?: boolean;
  /** Of the distinct pairs that the phrase joins: those with this fact, and those with any. */
  support?: number;
  knownPairs?: number;
}

const LEAST_SUPPORT = 2;
const LEAST_SHARE = 0.5;

/** Counts each phrase's distinct pairs, and the training facts that hold between them. */
export class PhraseCounts {
  private readonly seen = new StringTable();
  /** Only as far as `minPairs`, which spares the memory of a frequent phrase's other pairs. */
  private readonly pairs = new StringCounts();
  private readonly knownPairs = new StringCounts();
  /** By phrase, relation and direction, as JSON. */
  private readonly support = new StringCounts();

  constructor(
    private readonly minPairs: number,
    private readonly linker?: Linker,
  ) {}

  add(candidate: Candidate): void {
    const { phrase, first, second } = candidate;
    const facts = this.factsBetween(candidate);
    if (facts.length === 0 && this.isFrequent(phrase)) return;
    const known = this.seen.length;
    if (this.seen.intern(keyOf(first) + keyOf(second) + phrase) < known) return;
    this.pairs.add(phrase);
    if (facts.length > 0) this.knownPairs.add(phrase);
    for (const fact of facts) this.support.add(JSON.stringify([phrase, ...fact]));
  }

  isFrequent(phrase: string): boolean {
    return this.pairs.get(phrase) >= this.minPairs;
  }

  /** Each frequent phrase's commonest relation, if enough of its pairs have it. The best supported come first. */
  mappings(): PhraseMapping[] {
    const best = new Map<string, Required<PhraseMapping>>();
    for (const [key, support] of this.support) {
      const [phrase, relation, reversed] = JSON.parse(key) as [string, string, boolean];
      const knownPairs = this.knownPairs.get(phrase);
      if (support < Math.max(LEAST_SUPPORT, LEAST_SHARE * knownPairs) || !this.isFrequent(phrase)) continue;
      if (support > (best.get(phrase)?.support ?? 0))
        best.set(phrase, { phrase, relation, reversed, support, knownPairs });
    }
    return [...best.values()].sort((a, b) => b.support - a.support);
  }

  private factsBetween({ first, second }: Candidate): [relation: string, reversed: boolean][] {
    const { linker } = this;
    const facts: [string, boolean][] = [];
    if (!linker || first.id === undefined || second.id === undefined) return facts;
    const isSecond = new Map([first, second].map(({ id }, at) => [linker.indexOf(id), at === 1]));
    linker.facts.among(isSecond, (reversed, relation) => facts.push([linker.relations.ids.get(relation), reversed]));
    return facts;
  }
}
