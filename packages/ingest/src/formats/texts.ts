// Tab-separated files that say something about an id in words.
import type { EntityText } from 'keplm/core';
import { BadRow } from '../bad-row';
import { type Reader, readRows } from '../collector';

type Subject = 'entity' | 'relation';
const HEADER =
  /^(id|qid|entity|relation|entity[ _]?id)\t(name|label|text|description|definition|alias|aliases|types?)(\t|$)/i;

/** `describe` is given all that follows the first tab, which may be empty or hold more tabs. */
function textReader(what: string, of: Subject, describe: (id: string, rest: string) => EntityText): Reader {
  return (file, context) => {
    const headerLine = file.sample.findIndex((line) => /\S/.test(line)) + 1;
    return readRows(file, context, (row, found) => {
      if (file.line === headerLine && context.header !== false && HEADER.test(row)) return;
      const tab = row.indexOf('\t');
      if (tab <= 0) {
        throw new BadRow(tab < 0 ? 'this line has no tab' : 'the id is empty', `Write an id, a tab and ${what}`);
      }
      found.text(describe(row.slice(0, tab), row.slice(tab + 1)), of);
    });
  };
}

function splitOnce(text: string, separator: string): (string | undefined)[] {
  const at = text.indexOf(separator);
  const parts = at < 0 ? [text] : [text.slice(0, at), text.slice(at + separator.length)];
  return parts.map((part) => part || undefined);
}

const listIn = (text: string): string[] => text.split('\t').filter(Boolean);

export const readDescriptions = textReader('its description', 'entity', (id, rest) => ({
  id,
  description: rest || undefined,
}));

/** `id⇥name`, or `id⇥name⇥description`. */
export const readNames = (of: Subject): Reader =>
  textReader('its name', of, (id, rest) => {
    const [name, description] = splitOnce(rest, '\t');
    return { id, name, description };
  });

/** `id⇥word, gloss`, as KG-BERT describes WordNet's synsets. */
export const readGlosses = textReader('"word, gloss"', 'entity', (id, rest) => {
  const [name, description] = splitOnce(rest, ', ');
  return { id, name, description };
});

/** `id⇥name⇥alias⇥alias…`, as in Wikidata5M. */
export const readAliases = (of: Subject): Reader =>
  textReader('its aliases', of, (id, rest) => {
    const [name, ...aliases] = listIn(rest);
    return { id, name, aliases };
  });

export const readTypes = textReader('its types', 'entity', (id, rest) => ({ id, types: listIn(rest) }));

/** `mention⇥entity`, as in CN-DBpedia's m2e.txt. */
export const readMentions: Reader = (file, context) =>
  readRows(file, context, (row, found) => {
    const fields = row.split('\t');
    const [mention, id] = fields;
    if (fields.length !== 2 || !mention || !id) {
      throw new BadRow('expected 2 tab-separated fields, neither empty', 'Write a mention, a tab and an entity');
    }
    found.text({ id, aliases: mention === id ? [] : [mention] });
  });
