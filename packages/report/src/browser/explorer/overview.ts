import type { Overview } from '../../explorer-api';
import { barList, card, h, statTiles, table, type Child } from '../dom';
import { entityLink } from './api';

export function overviewView({ store, stats, hubs, runs }: Overview): Child {
  const bands = stats.degrees.bands.filter(({ entities }) => entities > 0);
  return [
    h('h2', '', 'Store ', h('small', '', store)),
    statTiles(stats),
    h(
      'div',
      'grid',
      card(
        'Best-connected entities',
        'Open one, or search above.',
        barList(hubs.map((hub) => ({ label: entityLink(hub), value: hub.neighbors }))),
      ),
      h(
        'div',
        'stack',
        card(
          'Entities by their number of neighbours',
          ['Those with the fewest are ', h('a', { href: '#long-tail' }, 'the long tail'), '.'],
          barList(bands.map(({ neighbors, entities }) => ({ label: h('span', 'number', neighbors), value: entities }))),
        ),
        runs.length === 0
          ? card('No runs', 'Give kg serve the folders of some runs, and each entity will show their predicted links.')
          : card(
              'Runs',
              "Each entity shows these runs' predicted links.",
              table(
                { Run: 'text', Method: 'text' },
                runs.map(({ run, method }) => [run, method]),
              ),
            ),
      ),
    ),
  ];
}
