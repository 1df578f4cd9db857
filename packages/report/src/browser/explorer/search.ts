import type { SearchHit } from 'keplm/core';
import { counted, h, type Child } from '../dom';
import { ask, load, route } from './api';

const TYPING_MS = 120;
const HITS = 10;

const hitRow = ({ id, name, matched, neighbors }: SearchHit): HTMLElement =>
  h(
    'a',
    { href: route('entity', { id }) },
    h('span', 'clip', name, ' ', h('span', 'soft', matched !== name ? matched : id !== name && id)),
    h('span', 'soft number', counted(neighbors, 'neighbour')),
  );

async function hitsFor(text: string): Promise<Child> {
  if (text === '') return [];
  const hits = await ask('search', { text, limit: HITS });
  return hits.length > 0 ? hits.map(hitRow) : h('p', 'soft', 'No id, name or alias holds this.');
}

/** Lists matches as the user types. The arrow keys move among them, Enter opens one, and "/" comes here. */
export function searchBox(): HTMLElement {
  const input = h('input', {
    type: 'search',
    placeholder: 'Search entities',
    ariaLabel: 'Search entities',
    spellcheck: false,
  });
  const results = h('div', 'results');
  const box = h('div', { className: 'search', role: 'search' }, input, results);
  let typing: ReturnType<typeof setTimeout>;
  const search = (): unknown => load(results, hitsFor(input.value.trim()));
  input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(search, TYPING_MS);
  };
  // Safari gives a clicked link no focus, so the list would close before the click.
  results.onmousedown = (event) => event.preventDefault();
  results.onclick = () => (document.activeElement as HTMLElement).blur();
  box.onkeydown = async (event) => {
    // In an input method, these keys choose among its characters.
    if (event.isComposing) return;
    const stops = [input, ...results.querySelectorAll('a')];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) {
      event.preventDefault();
      stops[stops.indexOf(event.target as HTMLInputElement) + move]?.focus();
    } else if (event.key === 'Escape') (event.target as HTMLElement).blur();
    else if (event.key === 'Enter' && event.target === input) {
      // The list may still be that of an earlier text.
      const [first] = await ask('search', { text: input.value.trim(), limit: 1 }).catch(() => []);
      if (!first) return;
      location.hash = route('entity', { id: first.id });
      input.blur();
    }
  };
  addEventListener('keydown', (event) => {
    if (event.key !== '/' || (event.target as HTMLElement).matches('input, select')) return;
    event.preventDefault();
    input.select();
    input.focus();
  });
  return box;
}
