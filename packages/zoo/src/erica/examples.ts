// Which windows ERICA learns from, and which of their pairs it must not touch.
import type { Document } from 'keplm/core';
import { windowsWithin } from '../shared';
import type { EricaSettings, WindowLimits } from './settings';

export interface EricaWindow extends Document {
  /** Pairs of entities, in both orders, that are neither related nor unrelated: each is a `pairKey`. */
  withheld?: string[];
}

export const pairKey = (head: number, tail: number): string => `${head} ${tail}`;

/** For each entity: its name, and the words of each of its mentions, in lower case. */
function namesOf({ text, entities, mentions }: Document): string[][] {
  const names = entities.map(({ name }) => new Set([name.toLowerCase()]));
  for (const { start, end, entity } of mentions) names[entity].add(text.slice(start, end).toLowerCase());
  return names.map((own) => [...own]);
}

/** A later task's held-out documents, and the pairs of names that their facts join. */
export class Exclusions {
  /** Titles and texts. */
  private readonly documents = new Set<string>();
  private readonly partners = new Map<string, Set<string>>();

  add(document: Document): void {
    this.documents.add(document.text);
    if (document.title) this.documents.add(document.title);
    const names = namesOf(document);
    for (const { head, tail } of document.relations) {
      for (const [own, other] of [
        [head, tail],
        [tail, head],
      ]) {
        for (const name of names[own]) {
          if (!this.partners.has(name)) this.partners.set(name, new Set());
          for (const partner of names[other]) this.partners.get(name)!.add(partner);
        }
      }
    }
  }

  holds({ title, text }: Document): boolean {
    return this.documents.has(text) || (title !== undefined && this.documents.has(title));
  }

  /** The window without its facts about those pairs. A name counts wherever it is in the `whole` document. */
  withholding(whole: Document): (window: Document) => EricaWindow {
    const known = new Map(namesOf(whole).map((names, at) => [whole.entities[at], names]));
    return (window) => {
      const names = window.entities.map((entity) => known.get(entity)!);
      const withheld = new Set<string>();
      names.forEach((own, head) => {
        for (const partners of own.flatMap((name) => this.partners.get(name) ?? []))
          names.forEach((other, tail) => other.some((name) => partners.has(name)) && withheld.add(pairKey(head, tail)));
      });
      const relations = window.relations.filter(({ head, tail }) => !withheld.has(pairKey(head, tail)));
      return withheld.size > 0 ? { ...window, relations, withheld: [...withheld] } : window;
    };
  }
}

function isWithin({ entities, relations }: Document, limits: WindowLimits): boolean {
  const { minEntities, maxEntities = Infinity, minFacts, maxFacts = Infinity } = limits;
  const [count, facts] = [entities.length, relations.length];
  return count >= minEntities && count <= maxEntities && facts >= minFacts && facts <= maxFacts;
}

export function ericaWindows(
  document: Document,
  settings: WindowLimits & Pick<EricaSettings, 'maxLength'>,
  exclusions: Exclusions,
): EricaWindow[] {
  if (exclusions.holds(document)) return [];
  const relations = document.relations.filter(({ head, tail }) => head !== tail);
  // Words and sentences are needed only for cutting, and would triple what each step parses.
  return windowsWithin({ ...document, relations }, settings.maxLength)
    .map(exclusions.withholding(document))
    .filter((window) => isWithin(window, settings))
    .map((window) => ({ ...window, words: undefined, sentences: undefined }));
}
