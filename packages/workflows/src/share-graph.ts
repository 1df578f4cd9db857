import { fromLeader, ranks, StringColumn, type IndexedGraph } from 'keplm/core';

type Part = Int32Array | StringColumn;

/** Rebuilds nested objects with each of their innermost parts replaced. */
function mapParts<From>(tree: object, isPart: (value: object) => boolean, replace: (part: From) => unknown): unknown {
  if (isPart(tree)) return replace(tree as From);
  const fields = Object.entries(tree).filter(([, field]) => field !== undefined);
  return Object.fromEntries(fields.map(([name, field]) => [name, mapParts(field, isPart, replace)]));
}

/** Gives every rank the leader's graph. It travels array by array, since it can outgrow any one message. */
export function shareGraph(graph?: IndexedGraph): IndexedGraph {
  const isPart = (value: object): boolean => value instanceof StringColumn || ArrayBuffer.isView(value);
  const arraysOf = (part: Part): (Buffer | Uint32Array | Int32Array)[] =>
    part instanceof StringColumn ? [part.bytes, part.offsets] : [part];
  const lengths = fromLeader(
    graph && mapParts<Part>(graph, isPart, (part) => arraysOf(part).map(({ length }) => length)),
  );
  const emptyPart = ([first, offsets]: number[]): Part =>
    offsets === undefined ? new Int32Array(first) : new StringColumn(Buffer.alloc(first), new Uint32Array(offsets));
  const own = graph ?? (mapParts(lengths as object, Array.isArray, emptyPart) as IndexedGraph);
  mapParts<Part>(own, isPart, (part) => ranks().broadcast(arraysOf(part)));
  return own;
}
