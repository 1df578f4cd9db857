import type { Overview } from '../../explorer-api';
import { counted, h, table, type Child } from '../dom';
import { ask, route } from './api';
import { neighborhoodCard } from './neighborhood';
import { predictionsCard } from './predictions';

export async function entityView(id: string, runs: Overview['runs']): Promise<Child> {
  const entity = await ask('entity', { entity: id });
  const { name, description, aliases, types, typeNames, neighbors, literals } = entity;
  const typeLink = (type: string, at: number): HTMLElement =>
    h(
      'a',
      { className: 'chip', href: route('long-tail', { type }), title: 'The long tail of this type' },
      typeNames[at],
    );
  return [
    h(
      'section',
      'card entity',
      h(
        'div',
        'row',
        h('h1', '', name),
        name !== entity.id && h('span', 'soft', entity.id),
        types.map(typeLink),
        h('span', 'chip warm', counted(neighbors.both, 'neighbour')),
      ),
      description && h('p', 'description', description),
      aliases.length > 0 && h('p', 'soft', `Also ${aliases.join(' · ')}`),
      literals.length > 0 &&
        table(
          { Property: 'text', Value: 'text' },
          literals.map(({ relationName, value }) => [relationName, value]),
        ),
    ),
    neighborhoodCard(entity),
    runs.length > 0 && predictionsCard(entity, runs),
  ];
}
