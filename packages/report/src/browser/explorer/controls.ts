import { count, h, type Child } from '../dom';

/** Absent where one page holds everything. */
export function pager(
  offset: number,
  size: number,
  more: boolean,
  shown: number,
  turnTo: (offset: number) => void,
): Child {
  const button = (label: string, ariaLabel: string, to: number, disabled: boolean): HTMLElement =>
    h('button', { type: 'button', ariaLabel, disabled, onclick: () => turnTo(to) }, label);
  return (
    (offset > 0 || more) &&
    h(
      'div',
      'pager',
      button('‹', 'Previous page', Math.max(0, offset - size), offset === 0),
      `${count(offset + 1)}–${count(offset + shown)}`,
      button('›', 'Next page', offset + size, !more),
    )
  );
}

export function form(submit: () => void, ...children: Child[]): HTMLFormElement {
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    submit();
  };
  return h('form', { className: 'row', onsubmit }, children);
}

export const labelled = (...children: Child[]): HTMLElement => h('label', '', children);
