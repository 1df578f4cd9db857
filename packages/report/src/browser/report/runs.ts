import { card, count, h, table, type Child } from '../dom';
import { figures, key, type ColoredRun } from './chart';

const METRICS_SHOWN = 5;

function duration(seconds: number): string {
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function bestValidation({ best }: ColoredRun): Child {
  const metrics = Object.entries(best?.validation ?? {}).slice(0, METRICS_SHOWN);
  if (metrics.length === 0) return h('span', 'soft', 'not validated');
  return figures(metrics);
}

function settingsTable(runs: ColoredRun[]): HTMLElement {
  const settings = runs.map((run) => new Map(Object.entries(run.settings)));
  const names = [...new Set(settings.flatMap((each) => [...each.keys()]))].sort();
  const show = (value: unknown = ''): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return table(
    { Setting: 'text', ...Object.fromEntries(runs.map(({ run }) => [`${run} `, 'text'])) },
    names.map((name) => [name, ...settings.map((each) => show(each.get(name)).replace(/(?<=^.{80}).+/su, '…'))]),
  );
}

export function runsSection(runs: ColoredRun[]): HTMLElement[] {
  if (runs.length === 0) return [];
  const rows = runs.map((run) => [
    key(run.run, run.color),
    [
      run.method,
      ' ',
      run.finished === false &&
        h('span', { className: 'chip warm', title: 'It was stopped, or is still training' }, 'unfinished'),
    ],
    count(run.steps),
    duration(run.trainSeconds),
    run.best && count(run.best.step),
    bestValidation(run),
  ]);
  return [
    h('h2', '', 'Runs'),
    card(
      'Training',
      'Each run keeps the model that validated best.',
      table(
        {
          Run: 'text',
          Method: 'text',
          Steps: 'number',
          Time: 'number',
          'Best step': 'number',
          'Its validation': 'text',
        },
        rows,
      ),
      runs.flatMap(({ run, notes }) => notes.map((note) => h('p', 'soft', h('b', '', `${run}: `), note))),
      h('details', '', h('summary', '', 'Settings'), settingsTable(runs)),
    ),
  ];
}
