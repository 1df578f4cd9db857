import { card, count, h, table, type Child } from '../dom';
import { ask, entityLink, load, route } from './api';
import { form, labelled, pager } from './controls';

const PAGE_ROWS = 25;

export function longTailView(query: URLSearchParams): Child {
  const input = (name: string, properties: Partial<HTMLInputElement>): HTMLInputElement =>
    h('input', { ...properties, name, value: query.get(name) ?? '' });
  const inputs = [
    input('maxNeighbors', { type: 'number', min: '0' }),
    input('type', { placeholder: 'any' }),
    input('relation', { placeholder: 'any' }),
  ];
  const valuesOf = (): Record<string, string> => Object.fromEntries(inputs.map(({ name, value }) => [name, value]));
  const [filters, offset] = [valuesOf(), Number(query.get('offset'))];
  const rows = ask('long-tail', { ...filters, offset, limit: PAGE_ROWS }).then(({ entities, more }) => {
    if (entities.length === 0) return h('p', 'soft', 'No entity passes these filters.');
    return [
      table(
        { Entity: 'text', Id: 'text', Neighbours: 'number' },
        entities.map((entity) => [entityLink(entity, ''), h('span', 'soft', entity.id), count(entity.neighbors)]),
      ),
      pager(
        offset,
        PAGE_ROWS,
        more,
        entities.length,
        (to) => (location.hash = route('long-tail', { ...filters, offset: to })),
      ),
    ];
  });
  return [
    h('h2', '', 'The long tail'),
    card(
      'Fewest neighbours first',
      'With no bound, these are the least connected fifth of the entities, and all that tie with them.',
      form(
        () => (location.hash = route('long-tail', valuesOf())),
        ['Most neighbours', 'Type', 'Relation'].map((label, at) => labelled(label, inputs[at])),
        h('button', 'primary', 'Filter'),
      ),
      load(h('div', 'stack'), rows),
    ),
  ];
}
