import type { Card, Link } from '../../explorer-api';
import { card, counted, fill, h, type Child } from '../dom';
import { ask, entityLink, load } from './api';
import { pager } from './controls';

const PAGE_ROWS = 12;
const SVG = 'http://www.w3.org/2000/svg';

/** Curves from the middle of the left edge to each row on the right. The style sheet mirrors it for incoming links. */
function fan(rows: number): SVGElement {
  const [drawing, path] = ['svg', 'path'].map((tag) => document.createElementNS(SVG, tag));
  drawing.setAttribute('viewBox', `0 0 1 ${rows}`);
  drawing.setAttribute('preserveAspectRatio', 'none');
  const curve = (_: unknown, row: number): string => `M0 ${rows / 2}C.6 ${rows / 2} .4 ${row + 0.5} 1 ${row + 0.5}`;
  path.setAttribute('d', Array.from({ length: rows }, curve).join(''));
  drawing.append(path);
  return drawing;
}

/** The entity in the middle, with the links that lead to it on one side and those that leave it on the other. */
export function neighborhoodCard(entity: Card): HTMLElement {
  const sides = { in: h('div', 'side in'), out: h('div', 'side out') };
  const filter = h('div', '');
  let only: Link | undefined;

  function restrict(link?: Link): void {
    only = link;
    const title = 'Show every relation';
    fill(
      filter,
      link && h('button', { className: 'chip', title, onclick: () => restrict() }, `Only ${link.relationName} ×`),
    );
    show('in', 0);
    show('out', 0);
  }

  const spoke = (link: Link): HTMLElement =>
    h(
      'div',
      'spoke',
      h(
        'button',
        { className: 'edge clip', title: `Show only ${link.relationName}`, onclick: () => restrict(link) },
        link.relationName,
      ),
      entityLink(link, 'node clip'),
    );

  function show(direction: Link['direction'], offset: number): void {
    const query = { entity: entity.id, direction, relation: only?.relation, offset, limit: PAGE_ROWS };
    const side = ask('neighbors', query).then(({ neighbors, more }): Child => [
      h(
        'p',
        'soft',
        `${direction === 'in' ? 'Incoming, from' : 'Outgoing, to'} ${counted(entity.neighbors[direction], 'entity', 'entities')}`,
      ),
      h(
        'div',
        'spokes',
        neighbors.length > 0 && [h('div', 'fan', fan(neighbors.length)), h('div', 'list', neighbors.map(spoke))],
      ),
      h(
        'div',
        'foot',
        pager(offset, PAGE_ROWS, more, neighbors.length, (to) => show(direction, to)),
      ),
    ]);
    load(sides[direction], side);
  }

  restrict();
  return card(
    'Neighbourhood',
    'Its training triples. Open an entity, or pick a relation to see only that.',
    filter,
    h(
      'div',
      'neighborhood',
      sides.in,
      h('div', { className: 'centre', title: entity.name }, h('span', '', entity.name)),
      sides.out,
    ),
  );
}
