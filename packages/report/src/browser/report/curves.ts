import { dot, line, pointer, tip } from '@observablehq/plot';
import type { CurvePoint } from '../../report-data';
import { card, chooser, count, decimal, fill, h, table, type Child } from '../dom';
import { chart, figures, key, legend, type ColoredRun } from './chart';

const AXES = { trainSeconds: 'Seconds', epoch: 'Epochs', step: 'Steps' };
/** Up to this many points, each is marked. */
const FEW_POINTS = 25;

type Axis = keyof typeof AXES;
type Point = CurvePoint & { run: string; color: string; marked: boolean };

function curveChart(name: string, points: Point[], x: Axis): HTMLElement {
  const title = ({ run, step, value }: Point): string => `${run}\n${name} ${decimal(value)} at step ${count(step)}`;
  return h(
    'div',
    '',
    h('h4', '', name),
    chart(name, () => ({
      height: 170,
      marginTop: 10,
      marginBottom: 32,
      marginLeft: 44,
      x: { label: AXES[x].toLowerCase(), labelArrow: 'none', ticks: 5, zero: true },
      y: { label: null, grid: true, ticks: 4, tickSize: 0, nice: true },
      marks: [
        line(points, { x, y: 'value', z: 'run', stroke: 'color', strokeWidth: 1.8 }),
        dot(
          points.filter(({ marked }) => marked),
          { x, y: 'value', fill: 'color', r: 2.5 },
        ),
        tip(points, pointer({ x, y: 'value', title })),
      ],
    })),
  );
}

function curvesCard(title: string, caption: string, runs: ColoredRun[], kind: 'losses' | 'validation', x: Axis): Child {
  const shown = runs.filter((run) => Object.keys(run[kind].series).length > 0);
  if (shown.length === 0) return [];
  const series = shown.flatMap(({ run, color, [kind]: curves }) =>
    Object.entries(curves.series).map(([name, points]) => ({ run, color, name, points })),
  );
  // A chart of one value says less than the number does.
  const moves = ({ points }: (typeof series)[number]): boolean => points.some(({ value }) => value !== points[0].value);
  const drawn = new Set(series.filter(moves).map(({ name }) => name));
  const pointsOf = (wanted: string): Point[] =>
    series.flatMap(({ name, points, ...run }) =>
      name === wanted ? points.map((point) => ({ ...point, ...run, marked: points.length <= FEW_POINTS })) : [],
    );
  const still = shown.flatMap(({ run, color }) => {
    const own = series.filter((each) => each.run === run && !drawn.has(each.name));
    return own.length > 0 ? [[key(run, color), figures(own.map(({ name, points }) => [name, points[0].value]))]] : [];
  });
  const merged = Math.max(...shown.map((run) => run[kind].linesPerPoint));
  return card(
    title,
    merged > 1 ? `${caption} A point is the mean of up to ${merged} lines of the log.` : caption,
    drawn.size > 0 && [
      legend(shown),
      h(
        'div',
        'multiples',
        Array.from(drawn, (name) => curveChart(name, pointsOf(name), x)),
      ),
    ],
    still.length > 0 && table({ Run: 'text', 'Measured once, or never changed': 'text' }, still),
  );
}

export function curvesSection(runs: ColoredRun[]): HTMLElement[] {
  const cards = h('div', 'stack');
  const draw = (x: Axis): void =>
    fill(
      cards,
      curvesCard(
        'Training loss',
        'Losses of different methods do not compare, even where they share a name.',
        runs,
        'losses',
        x,
      ),
      curvesCard(
        'Validation',
        'As each run measured it, which on a large graph is on a sample.',
        runs,
        'validation',
        x,
      ),
    );
  draw('trainSeconds');
  return cards.hasChildNodes() ? [h('div', 'row spread', h('h2', '', 'Curves'), chooser(AXES, draw)), cards] : [];
}
