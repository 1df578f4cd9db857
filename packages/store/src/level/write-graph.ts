import {
  degreeDistribution,
  DIRECTIONS,
  KgError,
  SPLITS,
  type GraphBatch,
  type GraphOrigin,
  type ImportCounts,
  type IndexedGraph,
  type SplitRecord,
  type TermKind,
  type TripleBatch,
} from 'keplm/core';
import { groupRows, reverse, toRows, type Adjacency } from '../adjacency';
import { countDistinct } from './degrees';
import { DictionaryDraft, type DictionaryName } from './dictionary';
import type { Cells } from './interner';
import { RowList } from './lists';
import { buildSearchIndex, SEARCH_INDEX } from './search-index';
import type { StoredGraph, Table } from './stored-graph';
import { StoredStrings } from './strings';
import { TextsDraft, type LabelsDraft } from './texts-draft';
import type { Draft } from './version';

/** Keeps every array of a table, and its snapshot, within the 4 GiB that Node 20 allows. */
const MAX_TABLE_ROWS = 300_000_000;

const HEADS: Cells = [0, 3, 3];
const RELATIONS: Cells = [1, 3, 3];
const TAILS: Cells = [2, 3, 3];
const HEADS_AND_TAILS: Cells = [0, 2, 1];

const rowCount = ({ pairs }: Adjacency): number => pairs.length / 2;

/** Writes a table in both directions, and the figures that follow from it. */
async function replaceTable(draft: Draft, table: Table, outgoing: Adjacency, tailCount: number): Promise<void> {
  const { stats } = draft;
  const added = rowCount(outgoing) - table.out.rowCount;
  if (table.role === 'fact') stats.triples[table.split] += added;
  else stats[table.role === 'literal' ? 'literals' : 'negatives'] += added;
  table.out.replace(draft, outgoing);
  const incoming = await reverse(outgoing, tailCount);
  table.in.replace(draft, incoming);
  if (table.role !== 'fact' || table.split !== 'train') return;
  const degrees = await countDistinct(outgoing, incoming);
  for (const direction of DIRECTIONS) draft.put(`degrees/${direction}`, degrees[direction]);
  stats.degrees = degreeDistribution(degrees.both);
}

export async function writeSplits(
  draft: Draft,
  graph: StoredGraph,
  triples: IndexedGraph['triples'],
  record: SplitRecord,
): Promise<void> {
  const { entities } = draft.stats;
  for (const split of SPLITS) {
    await replaceTable(draft, graph.table('fact', split), await groupRows([triples[split]], entities), entities);
  }
  draft.stats.split = record;
}

async function writeSearchIndex(draft: Draft): Promise<void> {
  await draft.writer.settled();
  const [ids, names, aliases] = ['ids', 'names', 'aliases'].map((name) => new StoredStrings(draft, `entity/${name}`));
  draft.put(SEARCH_INDEX, await buildSearchIndex({ ids, names, aliases }, () => draft.checkStop()));
  await draft.writer.settled();
}

/** One import: numbers what it reads in memory, then rewrites the arrays that have changed. */
export class Import {
  private dictionaries: Partial<Record<DictionaryName, DictionaryDraft>> = {};
  private texts: Partial<Record<TermKind, TextsDraft>> = {};
  private readonly staged = new Map<Table, RowList>();
  private read = 0;

  constructor(
    private readonly draft: Draft,
    private readonly graph: StoredGraph,
    private readonly origin?: GraphOrigin,
  ) {}

  async run(batches: AsyncIterable<GraphBatch>): Promise<ImportCounts> {
    const { draft, graph, origin } = this;
    const hadLinks = draft.stats.entities > 0;
    for await (const batch of batches) {
      draft.checkStop();
      if (batch.kind === 'triples') this.addTriples(batch);
      else {
        this.texts[batch.of] ??= new TextsDraft(draft, graph.texts[batch.of], this.dictionary(batch.of));
        await this.texts[batch.of]?.add(batch.texts);
      }
    }
    const task = draft.control.reporter?.task('Indexing', 1 + this.read);
    try {
      const stored = await this.write((done) => task?.update(done));
      if (origin && !hadLinks) {
        draft.stats.repeatedRows = { ...origin.repeatedRows };
        if (origin.split) draft.stats.split = origin.split;
      }
      return { read: this.read, stored, duplicates: this.read - stored };
    } finally {
      task?.finish();
    }
  }

  private dictionary(name: DictionaryName): DictionaryDraft {
    return (this.dictionaries[name] ??= new DictionaryDraft(this.graph[name]));
  }

  private addTriples(batch: TripleBatch): void {
    const { role, split, count } = batch;
    if (this.origin && this.staged.size === 0) {
      for (const kind of ['entity', 'relation'] as const) this.dictionary(kind).reserve(this.origin.linked[kind]);
    }
    const table = this.graph.table(role, split);
    const list = this.staged.get(table) ?? new RowList();
    this.staged.set(table, list);
    if (table.out.rowCount + list.count + count > MAX_TABLE_ROWS) {
      const problem = `A split may have ${MAX_TABLE_ROWS.toLocaleString('en-US')} ${role} rows, stored and incoming together`;
      throw new KgError('KG_LIMIT', problem, 'Import a part of the graph');
    }
    const rows = list.add(count);
    this.dictionary('entity').number(batch, role === 'literal' ? HEADS : HEADS_AND_TAILS, rows);
    this.dictionary('relation').number(batch, RELATIONS, rows);
    if (role === 'literal') this.dictionary('value').number(batch, TAILS, rows);
    this.read += count;
  }

  /** Returns the number of new rows. Each part is let go once written, to make room for sorting the next. */
  private async write(progress: (rowsDone: number) => void): Promise<number> {
    const { draft, graph } = this;
    const { stats } = draft;
    progress(0);
    // Descriptions stay where they were first written, so each import's are kept under a name of their own.
    if (draft.writer.appended) draft.finish(`descriptions/${draft.base.manifest.nextPage}`);
    const termCount = this.dictionaries.entity?.termCount ?? graph.entity.ids.length;
    const valueCount = this.dictionaries.value?.termCount ?? 0;
    stats.entities = this.dictionaries.entity?.denseCount ?? stats.entities;
    stats.relations = this.dictionaries.relation?.denseCount ?? stats.relations;
    stats.unlinkedEntities = termCount - stats.entities;
    const hasNewLabels = this.texts.entity?.labels.changed;
    for (const labels of await this.writeWords()) await labels.write(draft);
    if (hasNewLabels) await writeSearchIndex(draft);

    let [stored, done] = [0, 0];
    for (const [table, list] of this.staged) {
      const [headCount, tailCount] =
        table.role === 'literal' ? [termCount, valueCount] : [stats.entities, stats.entities];
      const outgoing = await this.merge(table, list, headCount);
      draft.checkStop();
      progress(done + list.count / 2);
      const added = rowCount(outgoing) - table.out.rowCount;
      if (added > 0) await replaceTable(draft, table, outgoing, tailCount);
      stored += added;
      progress((done += list.count));
    }
    if (stats.triples.train === graph.table('fact', 'train').out.rowCount) {
      stats.degrees = degreeDistribution(graph.neighborCounts(stats.entities));
    }
    return stored;
  }

  private async writeWords(): Promise<LabelsDraft[]> {
    const { dictionaries, texts } = this;
    [this.dictionaries, this.texts] = [{}, {}];
    for (const dictionary of Object.values(dictionaries)) dictionary.write(this.draft);
    for (const text of Object.values(texts)) await text.write();
    return Object.values(texts).map(({ labels }) => labels);
  }

  private async merge(table: Table, list: RowList, headCount: number): Promise<Adjacency> {
    const { stats } = this.draft;
    let merged = await groupRows(list.take(), headCount);
    const repeated = list.count - rowCount(merged);
    const guarded = stats.split !== undefined && table.role === 'fact' && table.split === 'train';
    if (table.out.rowCount > 0 || guarded) {
      const rows = toRows(merged);
      merged = await groupRows([guarded ? this.withoutHeldOut(rows) : rows, table.out.loadRows()], headCount);
    }
    if (table.role === 'fact' && rowCount(merged) > table.out.rowCount) stats.repeatedRows[table.split] += repeated;
    return merged;
  }

  private withoutHeldOut(rows: Int32Array): Int32Array {
    const [valid, test] = [this.graph.table('fact', 'valid').out, this.graph.table('fact', 'test').out];
    let kept = 0;
    for (let at = 0; at < rows.length; at += 3) {
      const [head, relation, tail] = [rows[at], rows[at + 1], rows[at + 2]];
      if (valid.has(head, relation, tail) || test.has(head, relation, tail)) continue;
      for (let field = 0; field < 3; field++) rows[kept++] = rows[at + field];
    }
    return rows.subarray(0, kept);
  }
}
