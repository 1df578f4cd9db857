import { dot, text } from '@observablehq/plot';
import type { EntityMap } from '../../report-data';
import { card, count, counted, h } from '../dom';
import { chart, key, PALETTE, shorten, type ColoredRun } from './chart';

const UNGROUPED = '#aab1c0';
const MOST_LABELS = 14;
const LABEL_LETTERS = 18;
/** The room that a label takes, in pixels. */
const [LABEL_WIDTH, LABEL_HEIGHT] = [105, 24];

type Point = EntityMap['points'][number];

/** The best connected whose labels do not meet. */
function labelled(points: Point[], width: number, height: number): Point[] {
  const chosen: Point[] = [];
  for (const point of points) {
    const meets = ({ x, y }: Point): boolean =>
      Math.abs(x - point.x) * width < LABEL_WIDTH && Math.abs(y - point.y) * height < LABEL_HEIGHT;
    if (chosen.length < MOST_LABELS && !chosen.some(meets)) chosen.push(point);
  }
  return chosen;
}

function mapCard(run: string, { entities, groups, points }: EntityMap): HTMLElement {
  const drawing = chart(`A map of the entities of ${run}`, (width) => {
    const height = Math.min(460, Math.round(0.85 * width));
    return {
      height,
      margin: 16,
      marginLeft: 40,
      marginRight: 40,
      x: { axis: null },
      y: { axis: null },
      r: { type: 'identity' },
      marks: [
        dot(
          points.toSorted((a, b) => +(a.group >= 0) - +(b.group >= 0)),
          {
            x: 'x',
            y: 'y',
            r: ({ neighbors }: Point) => (points.length < 100 ? 3.5 : 1.8) + Math.log10(1 + neighbors),
            fill: ({ group }: Point) => PALETTE[group] ?? UNGROUPED,
            fillOpacity: ({ group }: Point) => (group < 0 ? 0.5 : 0.85),
            title: ({ name, neighbors }: Point) => `${name}\n${counted(neighbors, 'neighbour')}`,
            tip: true,
          },
        ),
        text(labelled(points, width - 80, height), {
          x: 'x',
          y: 'y',
          dy: -10,
          text: ({ name }: Point) => shorten(name, LABEL_LETTERS),
          fill: 'var(--ink)',
          stroke: 'var(--card)',
          pointerEvents: 'none',
        }),
      ],
    };
  });
  const which =
    points.length < entities
      ? `${count(points.length)} of ${count(entities)} entities: the hubs and a random sample`
      : `All ${count(entities)} entities`;
  return card(
    run,
    `${which}.`,
    drawing,
    groups.length > 0 &&
      h(
        'div',
        'row',
        h('span', 'soft', 'Linked to'),
        groups.map((name, group) => key(name, PALETTE[group])),
      ),
  );
}

export function mapsSection(runs: ColoredRun[]): HTMLElement[] {
  const cards = runs.flatMap(({ run, map }) => (map ? [mapCard(run, map)] : []));
  if (cards.length === 0) return [];
  return [
    h(
      'div',
      '',
      h('h2', '', 'Entity maps'),
      h('p', 'caption', 'UMAP of the vectors. Near points are alike; long distances mean little.'),
    ),
    h('div', 'grid', cards),
  ];
}
