// How the store's plain strings stand as RDF terms, in both directions.

/** An id that is no IRI is exported under this prefix, which an import takes off again. */
const ID_PREFIX = 'urn:keplm:';
/** A comment that carries a row's flags, for which N-Triples has no place. */
export const FLAGS_COMMENT = ' # keplm: ';
const XSD_STRING = 'http://www.w3.org/2001/XMLSchema#string';

// eslint-disable-next-line no-control-regex
const ABSOLUTE_IRI = /^[a-z][a-z0-9+.-]*:[^\x00-\x20<>"{}|^`\\]*$/i;
/** A literal with a language or a datatype is stored in this form, so that neither is lost. */
const ANNOTATED = /^"(.*)"(@[a-z]{1,8}(?:-[a-z0-9]{1,8})*|\^\^<([^<>]*)>)$/s;
const ANNOTATIONS_WITH_OTHER_SYNTAX = /^(http:\/\/www\.w3\.org\/1999\/02\/22-rdf-syntax-ns#(dirL|l)angString)$/;

export function iriToId(iri: string): string {
  if (!iri.startsWith(ID_PREFIX)) return iri;
  try {
    return decodeURIComponent(iri.slice(ID_PREFIX.length)) || iri;
  } catch {
    return iri;
  }
}

export function idToIri(id: string): string {
  return ABSOLUTE_IRI.test(id) && !id.startsWith(ID_PREFIX) ? id : ID_PREFIX + encodeURIComponent(id);
}

export function annotate(value: string, language: string, datatype: string): string {
  if (language) return `"${value}"@${language}`;
  return datatype === XSD_STRING ? value : `"${value}"^^<${datatype}>`;
}

/** Undoes `annotate`: the bare value, and what follows its closing quote in N-Triples. */
export function splitAnnotation(literal: string): [value: string, suffix: string] {
  const [, value, suffix, datatype] = ANNOTATED.exec(literal) ?? [];
  const isWritable =
    datatype === undefined ||
    (ABSOLUTE_IRI.test(datatype) && datatype !== XSD_STRING && !ANNOTATIONS_WITH_OTHER_SYNTAX.test(datatype));
  return suffix && isWritable ? [value, suffix] : [literal, ''];
}
