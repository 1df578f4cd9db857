import type { AnswerOf, Endpoint, QueryOf } from '../../explorer-api';
import { fill, h, type Child } from '../dom';

/** How long an answer may take before the page says that it is waiting. */
const PATIENCE_MS = 250;

const encode = (query: object): string =>
  new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined && value !== '')).toString();

export async function ask<Name extends Endpoint>(
  endpoint: Name,
  query: Partial<QueryOf<Name>>,
): Promise<AnswerOf<Name>> {
  const response = await fetch(`api/${endpoint}?${encode(query)}`).catch(() => {
    throw new Error('The explorer does not answer. Is kg serve still running?');
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

/** The address of a view. */
export const route = (view: string, query: object = {}): string => `#${view}?${encode(query)}`;

export const entityLink = ({ id, name }: { id: string; name: string }, className = 'clip'): HTMLElement =>
  h('a', { className, href: route('entity', { id }), title: name === id ? id : `${name} (${id})` }, name);

const latest = new WeakMap<Element, Promise<Child>>();

/** Fills the holder with the content or with its failure, unless something newer was asked for meanwhile. */
export function load<Holder extends HTMLElement>(holder: Holder, content: Promise<Child>): Holder {
  latest.set(holder, content);
  const waiting = setTimeout(
    () => latest.get(holder) === content && holder.setAttribute('aria-busy', 'true'),
    PATIENCE_MS,
  );
  void content
    .catch((error: Error) => h('p', { className: 'error', role: 'alert' }, error.message))
    .then((children) => {
      clearTimeout(waiting);
      if (latest.get(holder) !== content) return;
      holder.removeAttribute('aria-busy');
      fill(holder, children);
    });
  return holder;
}
