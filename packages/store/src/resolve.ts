import { foldLabel, KgError, notFound, type EntityText, type GraphStore, type TermKind } from 'keplm/core';

/** Up to this many ids, every name is compared with a misspelt one. Past it, a search finds the likely ones. */
const SUGGESTION_TERMS = 100_000;
const SEARCHED_SUGGESTIONS = 5000;
const SHORTEST_HALF_BYTES = 3;
const LISTED_MEANINGS = 5;

/** One slip of the keyboard leaves half of a name as it should be. */
function partsToSearch(typed: string): string[] {
  const characters = [...typed];
  const halves = [characters.splice(0, characters.length >> 1).join(''), characters.join('')];
  return Buffer.byteLength(halves[0]) < SHORTEST_HALF_BYTES ? [typed] : halves;
}

async function suggestionCandidates(store: GraphStore, of: TermKind, typed: string): Promise<string[]> {
  const candidates: string[][] = [];
  for await (const page of store.texts(of, { descriptions: false })) {
    for (const { id, name = '', aliases = [] } of page) candidates.push([name, id, ...aliases]);
    if (of === 'relation' || candidates.length < SUGGESTION_TERMS) continue;
    for (const part of partsToSearch(typed)) {
      for (const { name, matched } of await store.search(part, SEARCHED_SUGGESTIONS)) candidates.push([name, matched]);
    }
    break;
  }
  return candidates.flat();
}

async function unknownTerm(store: GraphStore, of: TermKind, typed: string): Promise<KgError> {
  const remedy =
    of === 'entity' ? 'Look for a part of its name with kg query search' : 'List them with kg query relations';
  return notFound(of, typed, await suggestionCandidates(store, of, typed), remedy);
}

async function ambiguousName(store: GraphStore, of: TermKind, typed: string, meanings: EntityText[]): Promise<KgError> {
  const ranked = [];
  for (const { id } of meanings) ranked.push({ id, neighbors: of === 'entity' ? await store.countNeighbors(id) : 0 });
  const ids = ranked.sort((a, b) => b.neighbors - a.neighbors).map(({ id }) => id);
  const listed = (await store.describe(of, ids.slice(0, LISTED_MEANINGS))).map((text, i) => {
    const hint = (text?.description ?? text?.name)?.replace(/(?<=^.{40}).+/su, '…');
    return hint ? `${ids[i]} (${hint})` : ids[i];
  });
  const problem = `"${typed}" names ${ids.length} ${of === 'entity' ? 'entities' : 'relations'}`;
  return new KgError('KG_BAD_INPUT', problem, `Give an id, such as ${listed.join(', ')}`);
}

/** All that `typed` can mean at its closest reading: an id, a name, an alias, and then the last two loosely spelt. */
export async function meaningsOf(store: GraphStore, of: TermKind, typed: string): Promise<EntityText[]> {
  const [byId] = await store.describe(of, [typed]);
  if (byId) return [byId];
  const found = await store.findByLabel(of, typed);
  const readings = [
    found.filter(({ name }) => name === typed),
    found.filter(({ aliases }) => aliases?.includes(typed)),
    found.filter(({ name }) => name && foldLabel(name) === foldLabel(typed)),
  ];
  return readings.find(({ length }) => length > 0) ?? found;
}

/** The id that an id, a name or an alias stands for. It never picks among equals. */
export async function resolveId(store: GraphStore, of: TermKind, typed: string): Promise<string> {
  const meanings = await meaningsOf(store, of, typed);
  if (meanings.length === 1) return meanings[0].id;
  throw await (meanings.length === 0 ? unknownTerm(store, of, typed) : ambiguousName(store, of, typed, meanings));
}

export async function resolveOptional(store: GraphStore, of: TermKind, typed?: string): Promise<string | undefined> {
  return typed === undefined ? undefined : resolveId(store, of, typed);
}

/** A type as it is stored, or by the name of the entity that it is. */
export async function resolveType(store: GraphStore, typed: string): Promise<string> {
  const named = (await store.findByLabel('entity', typed)).map(({ id }) => id);
  const used: EntityText[] = [];
  for (const type of [typed, ...named]) {
    if ((await store.longTail({ type, percentile: 100, limit: 1 })).length === 0) continue;
    if (type === typed) return type;
    used.push({ id: type });
  }
  if (used.length === 1) return used[0].id;
  if (used.length > 1) throw await ambiguousName(store, 'entity', typed, used);
  const types = new Set<string>();
  for await (const page of store.texts('entity', { descriptions: false })) {
    for (const text of page) text.types?.forEach((type) => types.add(type));
    if (types.size >= SUGGESTION_TERMS) break;
  }
  // A type that only unlinked entities have is known, and its long tail is empty.
  if (types.has(typed)) return typed;
  const names = (await store.describe('entity', [...types])).map((text) => text?.name ?? '');
  const remedy = types.size > 0 ? "An entity's types are shown by kg query entity" : 'This store has no types';
  throw notFound('type', typed, [...types, ...names], remedy);
}
