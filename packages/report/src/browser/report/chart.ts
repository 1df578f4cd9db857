import { plot, type PlotOptions } from '@observablehq/plot';
import type { RunReport } from '../../report-data';
import { decimal, fill, h } from '../dom';

export const PALETTE = [
  '#4269d0',
  '#ef8a17',
  '#3ca951',
  '#e5484d',
  '#a463f2',
  '#1fb0c4',
  '#e66fb2',
  '#9c6b4e',
  '#b5a600',
  '#6b7280',
];

/** A run keeps its colour in every chart. */
export type ColoredRun = RunReport & { color: string };

export const colored = (runs: RunReport[]): ColoredRun[] =>
  runs.map((run, at) => ({ ...run, color: PALETTE[at % PALETTE.length] }));

export function key(label: string, color: string): HTMLElement {
  const dot = h('i', '');
  dot.style.background = color;
  return h('span', { className: 'key', title: label }, dot, h('span', 'clip', label));
}

export const legend = (runs: ColoredRun[]): HTMLElement =>
  h(
    'div',
    'row',
    runs.map(({ run, color }) => key(run, color)),
  );

export const figures = (named: [string, number][]): HTMLElement =>
  h(
    'div',
    'figures',
    named.map(([name, value]) => h('span', '', h('span', 'soft', `${name} `), decimal(value))),
  );

/** Cuts a label to about this many Latin letters. A Han character is as wide as two. */
export function shorten(label: string, width: number): string {
  const characters = [...label];
  const kept = characters.filter((character) => (width -= character > '\u2e7f' ? 2 : 1) >= 0);
  return kept.length < characters.length ? `${kept.join('')}…` : label;
}

/** Drawn once its width is known, and again whenever that changes. */
export function chart(label: string, options: (width: number) => PlotOptions): HTMLElement {
  const holder = h('div', 'chart');
  let drawn = 0;
  new ResizeObserver(() => {
    const width = holder.clientWidth;
    if (width > 0 && width !== drawn)
      fill(holder, plot({ width: (drawn = width), ariaLabel: label, ...options(width) }));
  }).observe(holder);
  return holder;
}
