import type { Document } from 'keplm/core';

/** An article or a redirect. `lead` and `document` are parsed each time they are read, and only then. */
export interface WikiPage {
  title: string;
  /** The title that this page stands for. Its text is then empty. */
  redirect?: string;
  /** The plain text above the first heading, a paragraph a line. */
  readonly lead: string;
  /** The prose, a paragraph a line. Each link is a mention, whose entity has the linked title as its id. */
  readonly document: Document;
}

/** A slice keeps the whole block that it was cut from in memory, and callers keep titles by the million. */
export const detached = (text: string): string => Buffer.from(text).toString();

/** A link's target as the title of its page: no section, spaces for underscores, and a capital first. */
export function pageTitle(target: string): string {
  const title = target
    .split('#', 1)[0]
    .replace(/[_\s]+/g, ' ')
    .trim();
  const capital = title.charAt(0).toUpperCase();
  // The capital of ß is SS, which is another page.
  return capital.length === 1 ? capital + title.slice(1) : title;
}

/** Other projects and languages, and the namespaces that every wiki knows by their English names. */
const ELSEWHERE =
  /^\s*(?:[a-z]{2,3}(?:-[a-z]+)*|[a-zA-Z]|simple|[Ww]ik[a-z]+|[Cc]ommons|[Ss]pecies|[Mm]eta|WP|Help|Portal|Template|Special|Talk|User):(?! )/;

export const leadsElsewhere = (target: string): boolean => ELSEWHERE.test(target);
