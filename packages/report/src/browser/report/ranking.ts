import { axisFx, axisFy, dot, ruleX, ruleY, type ScaleOptions } from '@observablehq/plot';
import type { Estimates, RankFigure, Ranking } from '../../report-data';
import { card, chooser, count, counted, decimal, fill, h, table } from '../dom';
import { chart, key, legend, shorten, type ColoredRun } from './chart';

const FIGURES: Record<RankFigure, string> = { mrr: 'MRR', hits1: 'Hits@1', hits3: 'Hits@3', hits10: 'Hits@10' };
const INTERVALS = 'Lines are 95% intervals; a hollow dot has too few queries for one.';

/** With less room than this, in pixels, a band's label is slanted. */
const TICK_WIDTH = 48;

type RankedRun = ColoredRun & { ranking: Ranking };
type Mark = Estimates[RankFigure] & {
  run: string;
  color: string;
  group: string | number;
  label: string;
  queries: number;
};

const interval = ({ low, high }: Estimates[RankFigure]): string =>
  low === undefined ? '' : `${decimal(low)}–${decimal(high!)}`;

const DOT = {
  r: 3.5,
  stroke: 'color',
  fill: ({ low, color }: Mark) => (low === undefined ? 'transparent' : color),
  title: (mark: Mark) =>
    `${mark.run}\n${mark.label}, ${counted(mark.queries, 'query', 'queries')}\n${decimal(mark.value)}  ${interval(mark)}`,
  tip: true,
};
const RULE = { stroke: 'color', strokeWidth: 2, strokeOpacity: 0.55 };

/** Sets the runs close together within each group. */
const runScale = (runs: RankedRun[]): ScaleOptions => ({
  axis: null,
  domain: runs.map(({ run }) => run),
  padding: 1.5,
});

function byNeighbors(runs: RankedRun[], figure: RankFigure): HTMLElement {
  const marks = runs.flatMap(({ run, color, ranking }) =>
    ranking.byNeighbors.map(({ band, neighbors, queries, [figure]: estimate }): Mark => ({
      ...estimate,
      run,
      color,
      queries,
      group: band,
      label: neighbors,
    })),
  );
  const labels = new Map(marks.map(({ group, label }) => [group, label]));
  return chart(`${FIGURES[figure]} by neighbour count`, (width) => ({
    height: 280,
    marginBottom: width / labels.size < TICK_WIDTH ? 64 : 44,
    x: runScale(runs),
    fx: { padding: 0 },
    y: { label: FIGURES[figure], labelArrow: 'none', grid: true, zero: true, nice: true, tickSize: 0, ticks: 5 },
    marks: [
      axisFx({
        anchor: 'bottom',
        label: 'neighbours of the answer',
        tickFormat: (band: number) => labels.get(band),
        tickRotate: width / labels.size < TICK_WIDTH ? -35 : 0,
      }),
      ruleX(marks, { ...RULE, fx: 'group', x: 'run', y1: 'low', y2: 'high' }),
      dot(marks, { ...DOT, fx: 'group', x: 'run', y: 'value' }),
    ],
  }));
}

function byRelation(runs: RankedRun[], figure: RankFigure): HTMLElement {
  const marks = runs.flatMap(({ run, color, ranking }) =>
    ranking.byRelation.map(({ id, name, queries, [figure]: estimate }): Mark => ({
      ...estimate,
      run,
      color,
      queries,
      group: id,
      label: name,
    })),
  );
  const labels = new Map(marks.map(({ group, label }) => [group, label]));
  return chart(`${FIGURES[figure]} by relation`, (width) => {
    const letters = Math.min(
      Math.floor(width / 17),
      Math.max(...Array.from(labels.values(), (label) => 1.2 * label.length + 2)),
    );
    return {
      height: Math.max(280, 50 + labels.size * (16 + 8 * runs.length)),
      marginLeft: 20 + 6 * letters,
      marginTop: 4,
      marginRight: 12,
      marginBottom: 36,
      y: runScale(runs),
      fy: { domain: [...labels.keys()], padding: 0 },
      x: { label: FIGURES[figure], labelArrow: 'none', grid: true, zero: true, nice: true, tickSize: 0, ticks: 5 },
      marks: [
        axisFy({ anchor: 'left', label: null, tickFormat: (id: string) => shorten(labels.get(id)!, letters) }),
        ruleY(marks, { ...RULE, fy: 'group', y: 'run', x1: 'low', x2: 'high' }),
        dot(marks, { ...DOT, fy: 'group', y: 'run', x: 'value' }),
      ],
    };
  });
}

function section(runs: RankedRun[]): HTMLElement {
  const { split, splitTriples, candidates, relations, byRelation: listed } = runs[0].ranking;
  const figures = Object.keys(FIGURES) as RankFigure[];
  const rows = runs.map(({ run, color, ranking: { triples, overall } }) => [
    key(run, color),
    triples < splitTriples ? `a sample of ${count(triples)}` : 'all',
    ...figures.map((figure) => [
      h('b', '', decimal(overall[figure].value)),
      h('span', 'soft interval', interval(overall[figure])),
    ]),
  ]);
  const charts = h('div', 'grid');
  const most =
    listed.length < relations ? `The ${listed.length} with the most queries, out of ${count(relations)}. ` : '';
  const draw = (figure: RankFigure): void =>
    fill(
      charts,
      card('By neighbour count', `The long tail is on the left. ${INTERVALS}`, legend(runs), byNeighbors(runs, figure)),
      card('By relation', most + INTERVALS, legend(runs), byRelation(runs, figure)),
    );
  draw('mrr');
  const flattered =
    split === 'valid' ? ' There is no test split, and these chose the models, which flatters them.' : '';
  return h(
    'div',
    'stack',
    h('div', 'row spread', h('h2', '', 'Link prediction'), chooser(FIGURES, draw)),
    card(
      counted(splitTriples, `${split === 'test' ? 'test' : 'validation'} triple`),
      `Filtered ranking in both directions among ${count(candidates)} entities, with 95% bootstrap intervals.${flattered}`,
      table(
        { Run: 'text', Triples: 'text', ...Object.fromEntries(figures.map((figure) => [FIGURES[figure], 'number'])) },
        rows,
      ),
    ),
    charts,
  );
}

/** One for each graph, since scores on different data do not compare. */
export function rankingSections(runs: ColoredRun[]): HTMLElement[] {
  const ranked = runs.filter((run): run is RankedRun => run.ranking !== undefined);
  const graphs = new Set(ranked.map(({ fingerprint }) => fingerprint));
  return Array.from(graphs, (graph) => section(ranked.filter(({ fingerprint }) => fingerprint === graph)));
}
