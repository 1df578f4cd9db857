import { createHash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { type GraphBatch, InputError, MAX_NESTING, TOO_DEEP } from 'keplm/core';
import { DataFactory, Lexer, Parser, type Quad, type Term, type TokenCallback } from 'n3';
import { BadRow } from '../bad-row';
import { Collector, type Place, type ReadContext, type Reader, readRows } from '../collector';
import { parseFlags } from '../flags';
import { MAX_LINE_BYTES, tooLong } from '../limits';
import type { TextFile } from '../text-file';
import { FLAGS_COMMENT, annotate, iriToId } from './rdf-terms';

const RDF_TYPE = 'http://www.w3.org/1999/02/22-rdf-syntax-ns#type';
const TEXT_PREDICATES = new Map<string, 'name' | 'description' | 'alias'>([
  ['http://www.w3.org/2000/01/rdf-schema#label', 'name'],
  ['http://www.w3.org/2004/02/skos/core#prefLabel', 'name'],
  ['http://schema.org/name', 'name'],
  ['http://www.w3.org/2004/02/skos/core#altLabel', 'alias'],
  ['http://www.w3.org/2000/01/rdf-schema#comment', 'description'],
  ['http://www.w3.org/2004/02/skos/core#definition', 'description'],
  ['http://schema.org/description', 'description'],
  ['http://dbpedia.org/ontology/abstract', 'description'],
]);

/**
 * A blank node's label means something only within its file. Scoping it by the file's first lines keeps two files'
 * nodes apart, and gives the same ids when a file is imported again.
 */
function parserFor(file: TextFile, format: string, lexer?: object): Parser {
  const lines = file.sample.filter((line) => /\S/.test(line));
  const scope = createHash('sha256').update(lines.join('\n')).digest('hex').slice(0, 8);
  let anonymous = 0;
  const blankNode = (name?: string) => DataFactory.blankNode(name ?? `${scope}-${anonymous++}`);
  return new Parser({
    format,
    blankNodePrefix: `${scope}_`,
    factory: { ...DataFactory, blankNode },
    ...(lexer && { lexer }),
  });
}

function idOf(term: Term): string {
  if (term.termType === 'BlankNode') return `_:${term.value}`;
  if (term.termType === 'NamedNode' && term.value !== '') return iriToId(term.value);
  throw new BadRow('a term is an empty IRI or a nested triple', 'Write it as a full IRI');
}

function collectQuad({ subject, predicate, object }: Quad, place: Place, language: string, found: Collector): void {
  const [id, relation] = [idOf(subject), idOf(predicate)];
  if (object.termType !== 'Literal') {
    const tail = idOf(object);
    found.add(id, relation, tail, place);
    // A held-out or false triple must not give itself away as a type.
    if (relation === RDF_TYPE && place.split === 'train' && place.role === 'fact') found.text({ id, types: [tail] });
    return;
  }
  const { value } = object;
  found.add(id, relation, annotate(value, object.language, object.datatype.value), { ...place, role: 'literal' });
  const field = TEXT_PREDICATES.get(relation);
  if (!field || value === '' || !['', language].includes(object.language.split('-')[0])) return;
  found.text(field === 'alias' ? { id, aliases: [value] } : { id, [field]: value });
}

const withoutLine = (error: unknown): string => (error as Error).message.replace(/ on line \d+\.$/, '').slice(0, 200);

/** Parsed a line at a time, so that a bad line can be skipped. */
export const readNTriples: Reader = (file, context) => {
  let parser = parserFor(file, 'N-Triples');
  const place = { split: context.split, role: context.role };
  return readRows(file, context, (row, found) => {
    let quads: Quad[];
    try {
      quads = parser.parse(row);
    } catch (error) {
      parser = parserFor(file, 'N-Triples');
      const remedy = 'Write <subject> <predicate> <object> and a full stop, or pass --format turtle';
      throw new BadRow(`this is not N-Triples (${withoutLine(error)})`, remedy);
    }
    const comment = row.lastIndexOf(FLAGS_COMMENT);
    const flags = comment < 0 ? undefined : parseFlags(row.slice(comment + FLAGS_COMMENT.length), place);
    for (const quad of quads) collectQuad(quad, flags ?? place, context.language, found);
  });
};

/** Passes the tokens on, and stops at those that nest too deep. */
function boundedLexer(file: string): object {
  let depth = 0;
  return {
    tokenize: (input: EventEmitter, take: TokenCallback): void =>
      new Lexer({ n3: false }).tokenize(input, (error, token) => {
        if (/^[\])>]/.test(token?.type)) depth--;
        else if (/^[[(<]/.test(token?.type) && ++depth > MAX_NESTING)
          throw new InputError({ file, line: token.line }, ...TOO_DEEP);
        take(error, token);
      }),
  };
}

/** A statement may span lines, so a syntax error cannot be skipped. */
export async function* readTurtle(file: TextFile, context: ReadContext): AsyncGenerator<GraphBatch> {
  const found = new Collector(context);
  const place = { split: context.split, role: context.role };
  const collect = (quad: Quad): void => collectQuad(quad, place, context.language, found);
  const show = ({ subject, predicate, object }: Quad): string => `${subject.id} ${predicate.id} ${object.id}`;
  const input = new EventEmitter();
  const quads: Quad[] = [];
  let failure: (Error & { context?: { line?: number } }) | undefined;
  parserFor(file, 'Turtle', boundedLexer(file.name)).parse(input, (error, quad) =>
    error ? (failure ??= error) : quad && quads.push(quad),
  );

  function* drain(): Generator<GraphBatch> {
    if (failure) {
      const at = { file: file.name, line: failure.context?.line };
      throw new InputError(at, `this is not Turtle (${withoutLine(failure)})`, 'Mend the syntax', { cause: failure });
    }
    const { line } = file;
    file.line = 0;
    for (const quad of quads.splice(0)) file.attempt(quad, collect, show);
    file.line = line;
    yield* found.flush();
  }
  let pending = { line: 1, bytes: 0 };
  for await (const block of file.checkedBlocks()) {
    input.emit('data', block.toString());
    if (quads.length > 0) pending = { line: file.line + 1, bytes: 0 };
    else if ((pending.bytes += block.length) > MAX_LINE_BYTES)
      throw tooLong(
        { file: file.name, line: pending.line },
        'statement',
        'Check that the quotes from here on are closed',
      );
    yield* drain();
  }
  input.emit('end');
  yield* drain();
}
