// Elements are made from nodes and text only, never from markup, so a name can hold anything.
import type { GraphStats } from 'keplm/core';

export type Child = Node | string | false | undefined | Child[];

const flatten = (child: Child): (Node | string)[] =>
  Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : [];

export const fill = (parent: Element, ...children: Child[]): void => parent.replaceChildren(...flatten(children));

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: string | Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? properties && { className: properties } : properties);
  fill(element, children);
  return element;
}

export const count = (value: number): string => Math.round(value).toLocaleString('en-US');
export const counted = (value: number, one: string, many = `${one}s`): string =>
  `${count(value)} ${value === 1 ? one : many}`;
export const compact = (value: number): string => value.toLocaleString('en-US', { notation: 'compact' });
export const decimal = (value: number): string => (Math.abs(value) < 100 ? value.toFixed(3) : count(value));

export const card = (title: string, caption: Child, ...body: Child[]): HTMLElement =>
  h('section', 'card', h('h3', '', title), caption && h('p', 'caption', caption), body);

export const masthead = (name: string, ...rest: Child[]): HTMLElement =>
  h('header', '', h('div', 'inner', h('a', { className: 'brand', href: '#' }, h('b', '', 'keplm'), ` ${name}`), rest));

export function statTiles({ entities, relations, triples, degrees }: GraphStats): HTMLElement {
  const tiles = {
    entities,
    relations,
    'training triples': triples.train,
    'held-out triples': triples.valid + triples.test,
    'median neighbours': degrees.median,
    'most neighbours': degrees.max,
  };
  const tile = ([label, value]: [string, number]): HTMLElement => h('div', '', h('b', '', count(value)), label);
  return h('div', 'tiles', Object.entries(tiles).map(tile));
}

/** Labelled bars in HTML, which shortens a long name in any script better than SVG can. */
export function barList(rows: { label: HTMLElement; value: number }[]): HTMLElement {
  const most = Math.max(1, ...rows.map(({ value }) => value));
  const cells = rows.map(({ label, value }) => {
    const bar = h('i', '');
    bar.style.width = `${(100 * value) / most}%`;
    return [label, h('span', 'bar', bar), h('span', 'number', count(value))];
  });
  return h('div', 'bars', cells);
}

/** `columns` gives each heading its alignment. */
export function table(columns: Record<string, 'text' | 'number'>, rows: Child[][]): HTMLElement {
  const [headings, kinds] = [Object.keys(columns), Object.values(columns)];
  const row = (tag: 'th' | 'td', cells: Child[]): HTMLElement =>
    h(
      'tr',
      '',
      cells.map((cell, at) => h(tag, kinds[at], cell)),
    );
  const body = h(
    'tbody',
    '',
    rows.map((cells) => row('td', cells)),
  );
  return h('div', 'scroll', h('table', '', h('thead', '', row('th', headings)), body));
}

/** A row of buttons, of which the first is chosen to begin with. */
export function chooser<Value extends string>(
  labels: Record<Value, string>,
  onChoice: (value: Value) => void,
): HTMLElement {
  const buttons = (Object.keys(labels) as Value[]).map((value, at) => {
    const onclick = (): void => {
      buttons.forEach((button, other) => (button.ariaPressed = String(other === at)));
      onChoice(value);
    };
    return h('button', { type: 'button', onclick, ariaPressed: String(at === 0) }, labels[value]);
  });
  return h('div', 'chooser', buttons);
}
