// DKPLM's long tail: entities that a corpus seldom mentions and a graph knows well.
import { type Document, KgError, type TextSpan } from 'keplm/core';
import { sentenceSpans } from './cut';
import type { FactIndex } from './linker/facts';
import type { Linker } from './linker/linker';
import type { StringCounts } from './string-table';

export interface LongTailSettings {
  /** A rare entity has at most this many mentions. By default, the mean over the mentioned entities. */
  maxFrequency?: number;
  /** Connectivity counts the entities within this many facts, in either direction, and is clamped to the two bounds. */
  hops: number;
  minConnectivity: number;
  maxConnectivity: number;
}

export const LONG_TAIL_DEFAULTS: LongTailSettings = { hops: 2, minConnectivity: 1, maxConnectivity: 30 };

/** A rare entity with a fact, in one sentence. */
export interface RareEntity {
  /** The linker's number. */
  entity: number;
  connectivity: number;
  /** Indexes into the document's mentions, and their places in the sentence's text. */
  mentions: number[];
  spans: TextSpan[];
}

export interface RareSentence {
  text: string;
  /** How many of the graph's entities it mentions, rare or not. */
  entities: number;
  rare: RareEntity[];
}

/** Counts by entity id, or by name for an entity without one. */
export function addMentions(counts: StringCounts, { mentions, entities }: Document): void {
  for (const { entity } of mentions) counts.add(entities[entity].id ?? entities[entity].name);
}

/** Distinct other entities within reach. The search stops at `cap`, so a hub costs no more than any other. */
function countWithin(facts: FactIndex, entity: number, hops: number, cap: number): number {
  const distances = new Map([[entity, 0]]);
  for (const [reached, distance] of distances) {
    if (distance === hops) break;
    for (let place = 0; place < facts.count(reached); place++) {
      const [head, , tail] = facts.at(reached, place);
      const other = head === reached ? tail : head;
      if (!distances.has(other) && distances.set(other, distance + 1).size > cap) return cap;
    }
  }
  return distances.size - 1;
}

/** The two signals that need no encoder: frequency and connectivity. */
export class LongTail {
  readonly maxFrequency: number;

  /** `counts` has the mentions of each id. */
  constructor(
    private readonly linker: Linker,
    private readonly counts: StringCounts,
    private readonly settings: LongTailSettings,
  ) {
    const { hops, minConnectivity, maxConnectivity } = settings;
    if (!(Number.isInteger(hops) && hops > 0))
      throw new KgError('KG_USAGE', `--hops cannot be ${hops}`, 'Give a whole number above 0');
    if (!(minConnectivity >= 1 && minConnectivity <= maxConnectivity)) {
      const problem = `Connectivity cannot be clamped to between ${minConnectivity} and ${maxConnectivity}`;
      throw new KgError('KG_USAGE', problem, 'Give a --min-connectivity from 1 to --max-connectivity');
    }
    let [entities, mentions] = [0, 0];
    for (const [id, count] of counts) {
      if (linker.indexOf(id) < 0) continue;
      entities++;
      mentions += count;
    }
    this.maxFrequency = settings.maxFrequency ?? Math.floor(mentions / Math.max(1, entities));
  }

  /** Clamped; but 0 for an entity that is frequent, or has no fact about another. */
  connectivityOf(id: string): number {
    const { hops, minConnectivity, maxConnectivity } = this.settings;
    const entity = this.linker.indexOf(id);
    if (entity < 0 || this.counts.get(id) > this.maxFrequency) return 0;
    const count = countWithin(this.linker.facts, entity, hops, maxConnectivity);
    return count && Math.max(minConnectivity, count);
  }

  /** The counted entities that are rare and have a fact, in the order of their first mention. */
  *entities(): Generator<{ entity: number; frequency: number; connectivity: number }> {
    for (const [id, frequency] of this.counts) {
      const connectivity = this.connectivityOf(id);
      if (connectivity > 0) yield { entity: this.linker.indexOf(id), frequency, connectivity };
    }
  }

  /** The sentences that mention such an entity. Of mentions that overlap, only the first counts. */
  sentencesOf(document: Document): RareSentence[] {
    const { mentions, entities } = document;
    let at = 0;
    return sentenceSpans(document).flatMap(({ start, end }) => {
      const found = new Map<number, RareEntity>();
      for (let free = start; at < mentions.length && mentions[at].start < end; at++) {
        const mention = mentions[at];
        const { id } = entities[mention.entity];
        const entity = this.linker.indexOf(id);
        if (entity < 0 || mention.start < free || mention.end > end) continue;
        const own = found.get(entity) ?? { entity, connectivity: this.connectivityOf(id!), mentions: [], spans: [] };
        found.set(entity, own);
        own.mentions.push(at);
        own.spans.push({ start: mention.start - start, end: mention.end - start });
        free = mention.end;
      }
      const rare = [...found.values()].filter(({ connectivity }) => connectivity > 0);
      return rare.length > 0 ? [{ text: document.text.slice(start, end), entities: found.size, rare }] : [];
    });
  }
}

/** Rounding must not put equal scores below their own mean. */
const SLACK = 1 - 1e-9;

/** Those whose importance × connectivity reaches the sentence's mean, in which a frequent entity counts as 0. */
export function aboveTheMean({ entities, rare }: RareSentence, importance?: readonly number[]): RareEntity[] {
  const scores = rare.map(({ connectivity }, at) => connectivity * (importance?.[at] ?? 1));
  const mean = scores.reduce((sum, score) => sum + score, 0) / entities;
  return rare.filter((_, at) => scores[at] >= SLACK * mean);
}
