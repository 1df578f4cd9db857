import { foldLabel, type Vocabulary } from 'keplm/core';

/** How many entities are known by each kind of text. */
export type TextSources = Record<'description' | 'name' | 'id', number>;

/** What an encoder reads for each entity: its description, or else its name, or else its id. */
export class EntityTexts {
  /** With `withNames` off, a description is read as it stands. */
  constructor(
    private readonly entities: Vocabulary,
    private readonly withNames = true,
  ) {}

  get length(): number {
    return this.entities.ids.length;
  }

  get(entity: number): string {
    const [name, description] = this.wordsOf(entity);
    if (!description) return name || this.entities.ids.get(entity);
    if (!this.withNames) return description;
    // A dictionary's gloss seldom holds the word that it defines.
    return foldLabel(description.slice(0, name.length)) === foldLabel(name) ? description : `${name}: ${description}`;
  }

  sources(): TextSources {
    const counts = { description: 0, name: 0, id: 0 };
    for (let entity = 0; entity < this.length; entity++) {
      const [name, description] = this.wordsOf(entity);
      counts[description ? 'description' : name ? 'name' : 'id']++;
    }
    return counts;
  }

  private wordsOf(entity: number): [name: string, description: string] {
    const { names, descriptions } = this.entities;
    return [names.get(entity).trim(), descriptions?.get(entity).trim() ?? ''];
  }
}
