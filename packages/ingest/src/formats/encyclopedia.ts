// Dumps of Chinese encyclopedias: an entity, an attribute and a value, which is plain text unless it holds a link.
import { BadRow } from '../bad-row';
import { type Collector, type ReadContext, type Reader, readRows } from '../collector';
import { readCsv } from './csv';
import { requireFields } from './table';

const LINK = /<a>([^<]+)<\/a>/g;
/** `苹果（水果）`. The full-width form may hold ASCII brackets, and the reverse. */
const DISAMBIGUATED = /^([^（]+)（.+）$|^([^(]+)\(.+\)$|^([^[]+)\[.+\]$/s;

interface Attributes {
  description?: string;
  type?: string;
}

/** Returns what gives each row of one file its meaning. */
function infobox(
  attributes: Attributes,
  { linkValues }: ReadContext,
): (head: string, relation: string, value: string, found: Collector) => void {
  let lastHead: string | undefined;
  const addAlias = (id: string, found: Collector): void => {
    const bare = DISAMBIGUATED.exec(id)?.slice(1).find(Boolean)?.trim();
    if (bare) found.text({ id, aliases: [bare] });
  };
  return (head, relation, value, found) => {
    requireFields([head, relation]);
    // An entity's rows stand together, so its alias is given once.
    if (head !== lastHead) addAlias((lastHead = head), found);
    const links = value.includes('<a>') ? Array.from(value.matchAll(LINK), (match) => match[1]) : [];
    const plain = links.length > 0 ? value.replace(LINK, '$1') : value;
    if (plain === '') return found.literal(head, relation, plain);
    if (relation === attributes.description) return found.text({ id: head, description: plain });
    if (relation === attributes.type) return found.text({ id: head, types: [plain] });
    if (linkValues && links.length === 0) links.push(plain);
    for (const link of links) {
      found.add(head, relation, link);
      addAlias(link, found);
    }
    // The words around a link are part of the value, so they are kept too.
    if (plain !== links[0]) found.literal(head, relation, plain);
  };
}

/** The value is all that follows the second separator. */
function separatedReader(separator: string, shownAs: string, attributes: Attributes): Reader {
  return (file, context) => {
    const collect = infobox(attributes, context);
    return readRows(file, context, (row, found) => {
      const first = row.indexOf(separator);
      const second = first < 0 ? -1 : row.indexOf(separator, first + separator.length);
      if (second < 0) {
        const problem = `expected 3 fields, found ${first < 0 ? 1 : 2}`;
        throw new BadRow(problem, `Write entity, attribute and value with ${shownAs} between each`);
      }
      const value = row.slice(second + separator.length);
      collect(row.slice(0, first), row.slice(first + separator.length, second), value, found);
    });
  };
}

export const readCnDbpedia = separatedReader('\t', 'a tab', { description: 'BaiduCARD', type: 'BaiduTAG' });

export const readNlpcc = separatedReader(' ||| ', '" ||| "', {});

export const readOwnThink: Reader = (file, context) => {
  const collect = infobox({ description: '描述', type: '标签' }, context);
  return readCsv(file, context, ({ head, relation, tail }, found) => collect(head, relation, tail, found));
};
