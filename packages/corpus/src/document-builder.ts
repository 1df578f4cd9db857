import type { Document, DocumentEntity, TextSpan } from 'keplm/core';

export const plainDocument = (text: string): Document => ({ text, entities: [], mentions: [], relations: [] });

export const byPosition = (a: TextSpan, b: TextSpan): number => a.start - b.start || b.end - a.end;

/** Writes a document from left to right, giving mentions of one id, or else of one name, the same entity. */
export class DocumentBuilder {
  readonly document = plainDocument('');
  private readonly indexes = new Map<string, number>();

  /** The index of the entity, which is added if it is new. */
  entity(entity: DocumentEntity): number {
    const key = entity.id === undefined ? `name ${entity.name}` : `id ${entity.id}`;
    if (!this.indexes.has(key)) this.indexes.set(key, this.document.entities.push(entity) - 1);
    return this.indexes.get(key) as number;
  }

  append(text: string): TextSpan {
    const start = this.document.text.length;
    this.document.text += text;
    return { start, end: start + text.length };
  }

  /** Spaces at either end of the text stay outside the mention. */
  appendMention(text: string, entity: DocumentEntity): void {
    const { end } = this.append(text);
    const [start, length] = [end - text.trimStart().length, text.trim().length];
    if (length > 0) this.document.mentions.push({ start, end: start + length, entity: this.entity(entity) });
  }
}

/** Tokenised sentences, joined by spaces. */
export function documentOfWords(tokenised: string[][]): Document & Required<Pick<Document, 'sentences' | 'words'>> {
  const words: TextSpan[] = [];
  let next = 0;
  const sentences = tokenised.map((tokens) => {
    const start = next;
    for (const token of tokens) words.push({ start: next, end: (next += token.length + 1) - 1 });
    return { start, end: next - 1 };
  });
  const text = tokenised.flat().join(' ');
  return { ...plainDocument(text), sentences: sentences.filter(({ start, end }) => end > start), words };
}

/** Makes one entity of those that share an id. A document with labels is left alone, as they rest on its numbering. */
export function mergeEntities(document: Document): Document {
  if (document.relations.length > 0) return document;
  const entities: DocumentEntity[] = [];
  const places = new Map<string | number, number>();
  const moved = document.entities.map((entity, at) => {
    const key = entity.id ?? at;
    if (!places.has(key)) places.set(key, entities.push(entity) - 1);
    return places.get(key) as number;
  });
  return { ...document, entities, mentions: document.mentions.map((own) => ({ ...own, entity: moved[own.entity] })) };
}
