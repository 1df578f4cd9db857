import { dot, line, pointer, tip } from '@observablehq/plot';
import type { CurvePoint } from '../../report-data';
import { card, chooser, count, decimal, fill, h, type Child } from '../dom';
import { chart, legend, type ColoredRun } from './chart';

const AXES = { trainSeconds: 'Seconds', epoch: 'Epochs', step: 'Steps' };
/** Up to this many points, each is marked. */
const FEW_POINTS = 25;

type Axis = keyof typeof AXES;
type Point = CurvePoint & { run: string; color: string; marked: boolean };

function curveChart(name: string, points: Point[], x: Axis): HTMLElement {
  const [least, most] = [Math.min, Math.max].map((pick) => pick(...points.map(({ value }) => value)));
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
      y: { label: null, grid: true, ticks: 4, tickSize: 0, nice: true, zero: least === most },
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
  const byName = new Map<string, Point[]>();
  for (const { run, color, [kind]: curves } of runs) {
    for (const [name, points] of Object.entries(curves.series)) {
      const own = points.map((point) => ({ ...point, run, color, marked: points.length <= FEW_POINTS }));
      byName.set(name, [...(byName.get(name) ?? []), ...own]);
    }
  }
  const shown = runs.filter((run) => Object.keys(run[kind].series).length > 0);
  const merged = Math.max(...shown.map((run) => run[kind].linesPerPoint));
  return (
    shown.length > 0 &&
    card(
      title,
      merged > 1 ? `${caption} A point is the mean of up to ${merged} lines of the log.` : caption,
      legend(shown),
      h(
        'div',
        'multiples',
        Array.from(byName, ([name, points]) => curveChart(name, points, x)),
      ),
    )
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
