import { barY, text } from '@observablehq/plot';
import type { StoreReport } from '../../report-data';
import { barList, card, compact, count, counted, h, statTiles } from '../dom';
import { chart, key, PALETTE } from './chart';

const [REST, TAIL] = PALETTE;
/** Where bars start on the logarithmic scale, so that one of a single entity shows. */
const BASE = 0.6;

type Bin = StoreReport['degrees'][number];

const range = ({ from, to }: Bin, format: typeof count): string =>
  from === to ? format(from) : `${format(from)}–${format(to)}`;

function degreeChart({ degrees, longTail }: StoreReport): HTMLElement {
  const filled = degrees.filter(({ entities }) => entities > 0);
  const digits = String(Math.max(...filled.map(({ entities }) => entities))).length;
  const decades = Array.from({ length: digits }, (_, power) => 10 ** power);
  return chart('Entities by their number of neighbours', (width) => {
    const crowded = width / degrees.length < 52;
    return {
      height: 280,
      marginTop: 36,
      marginBottom: crowded ? 68 : 38,
      x: {
        domain: degrees.map(({ from }) => from),
        tickFormat: (_: number, at: number) => range(degrees[at], compact),
        tickRotate: crowded ? -50 : 0,
        tickSize: 0,
        label: 'neighbours',
      },
      y: {
        type: 'log',
        grid: true,
        ticks: decades,
        tickFormat: compact,
        tickSize: 0,
        label: 'entities (log scale)',
        labelArrow: 'none',
      },
      marks: [
        barY(filled, {
          x: 'from',
          y1: BASE,
          y2: 'entities',
          ry2: 3,
          fill: ({ to }: Bin) => (to <= longTail.maxNeighbors ? TAIL : REST),
          title: (bin: Bin) => `${counted(bin.entities, 'entity', 'entities')} with ${range(bin, count)}`,
          tip: true,
        }),
        width / degrees.length > 32
          ? text(filled, {
              x: 'from',
              y: 'entities',
              text: (bin: Bin) => (crowded ? compact : count)(bin.entities),
              dy: -7,
            })
          : null,
      ],
    };
  });
}

export function storeSection(report: StoreReport): HTMLElement {
  const { store, stats, longTail, hubs, relations, findings } = report;
  const label = ({ id, name }: { id: string; name: string }, className = 'clip'): HTMLElement =>
    h('span', { className, title: name === id ? id : `${name} (${id})` }, name);
  const heading = h('h2', '', 'Store ', h('small', '', store));
  if (stats.entities === 0)
    return h('div', 'stack', heading, card('No links', 'This store has only text or literals.'));
  const share = Math.round((100 * longTail.entities) / stats.entities);
  const checked = stats.triples.valid + stats.triples.test > 0;
  return h(
    'div',
    'stack',
    heading,
    statTiles(stats),
    h(
      'div',
      'grid',
      card(
        'Degree distribution',
        `${counted(longTail.entities, 'entity', 'entities')} (${share}%) are in the long tail, with at most ${counted(longTail.maxNeighbors, 'neighbour')}. Bins double in width.`,
        degreeChart(report),
        h(
          'div',
          'chips',
          key('A sample of the long tail', TAIL),
          longTail.sample.map((entity) => label(entity, 'chip warm')),
        ),
      ),
      card(
        'Best-connected entities',
        'Distinct neighbours over the training triples.',
        barList(hubs.map((hub) => ({ label: label(hub), value: hub.neighbors }))),
      ),
    ),
    h(
      'div',
      'grid',
      card(
        'Relations',
        relations.length < stats.relations
          ? `Facts of the ${relations.length} most used, out of ${count(stats.relations)}.`
          : 'Facts in all splits.',
        barList(relations.map((relation) => ({ label: label(relation), value: relation.facts }))),
      ),
      card(
        'Audit',
        'What would make a held-out score mean less than it seems to.',
        h(
          'div',
          'findings',
          checked &&
            findings.every(({ level }) => level !== 'leak') && [
              h('span', 'chip clean', 'clean'),
              h('span', '', 'Training gives no held-out triple away.'),
            ],
          findings.map(({ level, text }) => [h('span', `chip ${level}`, level), h('span', '', text)]),
        ),
      ),
    ),
  );
}
