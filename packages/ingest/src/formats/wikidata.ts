// Wikidata's JSON dump: an array with one entity on each line.
import { type EntityText, isObject } from 'keplm/core';
import { BadRow } from '../bad-row';
import { type Reader, readRows } from '../collector';
import { parseJsonRow } from './json';

const INSTANCE_OF = 'P31';
/** Labels that hold for every language which has none of its own. */
const ANY_LANGUAGE = 'mul';

interface DataValue {
  type: string;
  value: string | Record<string, string | number | null | undefined>;
}

interface Entity {
  id: string;
  type?: string;
  labels?: Record<string, { value: string } | undefined>;
  descriptions?: Record<string, { value: string } | undefined>;
  aliases?: Record<string, { value: string }[] | undefined>;
  sitelinks?: Record<string, { title?: unknown } | undefined>;
  claims?: Record<string, { rank?: string; mainsnak: { datavalue?: DataValue } }[]>;
}

interface Claim {
  property: string;
  value: string;
  isLink: boolean;
}

function valueText({ type, value }: DataValue): string {
  if (typeof value === 'string') return value;
  // Early dumps give an entity's number but not its id.
  if (type === 'wikibase-entityid') {
    return String(value.id ?? `${value['entity-type'] === 'property' ? 'P' : 'Q'}${value['numeric-id']}`);
  }
  if (type === 'time') return String(value.time);
  if (type === 'monolingualtext') return `"${value.text}"@${value.language}`;
  if (type === 'globecoordinate') return `${value.latitude},${value.longitude}`;
  if (type !== 'quantity') return JSON.stringify(value);
  const unit = String(value.unit ?? '1').replace(/^.*\//, '');
  return unit === '1' ? String(value.amount) : `${value.amount} ${unit}`;
}

/** Leaves out the claims that Wikidata marks as wrong, and those that have no value. */
function claimsOf(entity: Entity): Claim[] {
  return Object.entries(entity.claims ?? {}).flatMap(([property, statements]) =>
    statements.flatMap(({ rank, mainsnak: { datavalue } }) =>
      datavalue && rank !== 'deprecated'
        ? [{ property, value: valueText(datavalue), isLink: datavalue.type === 'wikibase-entityid' }]
        : [],
    ),
  );
}

function textOf({ id, labels, descriptions, aliases }: Entity, language: string): EntityText {
  return {
    id,
    name: (labels?.[language] ?? labels?.[ANY_LANGUAGE])?.value.toString(),
    description: descriptions?.[language]?.value.toString(),
    aliases: [language, ANY_LANGUAGE].flatMap((code) => aliases?.[code] ?? []).map(({ value }) => value.toString()),
  };
}

interface ParsedEntity extends Pick<Entity, 'sitelinks'> {
  isProperty: boolean;
  text: EntityText;
  claims: Claim[];
}

function parseEntity(row: string, language: string): ParsedEntity {
  const entity = parseJsonRow(row);
  try {
    if (isObject(entity) && typeof entity.id === 'string' && entity.id !== '') {
      const known = entity as unknown as Entity;
      return {
        isProperty: known.type === 'property',
        text: textOf(known, language),
        claims: claimsOf(known),
        sitelinks: known.sitelinks,
      };
    }
  } catch (error) {
    // A record of another shape fails as its parts are reached.
    if (!(error instanceof TypeError)) throw error;
  }
  throw new BadRow('this is no Wikidata entity', 'Give each line an entity with an id, as in the JSON dump');
}

export const readWikidata: Reader = (file, context) =>
  readRows(file, context, (row, found) => {
    const line = row.trim();
    if (line === '[' || line === ']') return;
    const { isProperty, text, claims, sitelinks } = parseEntity(
      line.endsWith(',') ? line.slice(0, -1) : line,
      context.language,
    );
    const pageOn = (site: string): string | undefined => {
      const title = sitelinks?.[site]?.title;
      return typeof title === 'string' ? title : undefined;
    };
    const links = claims.filter(({ isLink }) => isLink).length;
    if (!isProperty && context.keepItem?.({ id: text.id, links, pageOn }) === false) return;
    for (const { property, value, isLink } of claims) {
      if (isLink) found.add(text.id, property, value);
      else found.literal(text.id, property, value);
    }
    const types = claims.filter(({ property }) => property === INSTANCE_OF).map(({ value }) => value);
    if (isProperty) found.text(text, 'relation');
    else found.text({ ...text, types });
  });
