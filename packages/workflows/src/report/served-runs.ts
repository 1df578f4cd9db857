import { KgError, notFound, range, type JobControl, type LinkScorer, type StringColumn } from 'keplm/core';
import { openDevice, type Device, type DeviceOptions } from 'keplm/engine';
import { predictEntities } from 'keplm/evaluation';
import type { Overview, PredictedLinks } from 'keplm/report';
import { LinkRun, taskOf } from '../link-model';
import { namedAt, resolver } from '../resolve-names';
import { methodOf } from './history';

/** KG-BERT reads a triple for each candidate. Past this many, it needs another run's shortlist. */
const MOST_READ_ENTITIES = 500;

interface Served {
  opened: LinkRun;
  scorer?: LinkScorer;
}

export interface LinkQuestion {
  run?: string;
  /** An exact id. */
  anchor: string;
  relation: string;
  find: 'head' | 'tail';
  top: number;
  includeKnown: boolean;
}

/** By its bytes, which is many times quicker than decoding millions of ids. */
function indexOfId({ bytes, offsets }: StringColumn, id: string): number {
  const wanted = Buffer.from(id);
  for (let at = bytes.indexOf(wanted), index = 0; at >= 0; at = bytes.indexOf(wanted, at + 1)) {
    while (offsets[index] < at) index++;
    if (offsets[index] === at && offsets[index + 1] === at + wanted.length) return index;
  }
  return -1;
}

/** The runs that the explorer asks. Each model is loaded when first needed, and again if training has replaced it. */
export class ServedRuns {
  /** A scorer's answer lasts until its next call, so questions take turns. */
  private turn: Promise<unknown> = Promise.resolve();
  private readonly stop = new AbortController();

  private constructor(
    private readonly runs: Served[],
    private readonly device: Device,
    private readonly control: JobControl,
  ) {}

  static async open(folders: string[], options: DeviceOptions): Promise<ServedRuns> {
    const runs: Served[] = [];
    for (const folder of new Set(folders)) runs.push({ opened: await LinkRun.open(folder) });
    for (const { opened } of runs) {
      const { run, graph, readsTriples } = opened;
      if (taskOf(run) === 'relation')
        throw new KgError(
          'KG_UNSUPPORTED',
          `The run at ${run.folder} only names the relation of two entities`,
          'Train one with --task link',
        );
      if (readsTriples && graph.entities.ids.length > MOST_READ_ENTITIES && !shortlister(runs, opened))
        throw new KgError(
          'KG_USAGE',
          `The KG-BERT run at ${run.folder} is too slow to score every entity`,
          'Give a quicker run on the same graph too, whose best candidates it will order',
        );
    }
    return new ServedRuns(runs, await openDevice(options), { reporter: options.reporter });
  }

  list(): Overview['runs'] {
    return this.runs.map(({ opened: { run, graph } }) => ({
      run: run.folder,
      method: methodOf(run),
      relations: Array.from(range(graph.relations.ids.length), (at) => namedAt(graph.relations, at)),
    }));
  }

  predict(question: LinkQuestion): Promise<PredictedLinks> {
    const answer = this.turn.then(() => this.answer(question));
    this.turn = Promise.allSettled([answer]);
    return answer;
  }

  /** Ends the question under way, and those that wait. */
  interrupt(): void {
    this.stop.abort();
  }

  async close(): Promise<void> {
    await this.turn;
    await this.device.dispose();
  }

  private async scorerOf(served: Served): Promise<LinkScorer> {
    if (await served.opened.isStale())
      Object.assign(served, { opened: await LinkRun.open(served.opened.run.folder), scorer: undefined });
    const { opened } = served;
    const control = { ...this.control, signal: this.stop.signal };
    return (served.scorer ??= (await (await opened.load(this.device)).scorersFor(opened.graph, control)).links!);
  }

  private async answer({
    anchor,
    relation,
    find,
    top,
    includeKnown,
    ...question
  }: LinkQuestion): Promise<PredictedLinks> {
    const folders = this.runs.map(({ opened }) => opened.run.folder);
    const { run = folders[0] } = question;
    const served = this.runs[folders.indexOf(run)];
    if (!served) throw notFound('run', run, folders, `Give one of ${folders.join(', ')}`);
    const scorer = await this.scorerOf(served);
    const { graph, readsTriples } = served.opened;
    const entity = indexOfId(graph.entities.ids, anchor);
    if (entity < 0)
      throw new KgError(
        'KG_NOT_FOUND',
        `The run at ${run} has no entity "${anchor}"`,
        'It knows those that had links when it was trained',
      );
    const directed =
      resolver(graph.relations, 'relation', [relation])(relation) + (find === 'head' ? graph.relations.ids.length : 0);
    const first =
      readsTriples && graph.entities.ids.length > MOST_READ_ENTITIES
        ? shortlister(this.runs, served.opened)
        : undefined;
    const [best] = await predictEntities(
      scorer,
      graph,
      { anchors: Int32Array.of(entity), relations: Int32Array.of(directed) },
      {
        top,
        includeKnown,
        signal: this.stop.signal,
        rerank: first && { scorer: await this.scorerOf(first) },
      },
    );
    return {
      run,
      candidates: best.map(({ index, score, known }) => ({ ...namedAt(graph.entities, index), score, known })),
      reranked: first?.opened.run.folder,
    };
  }
}

function shortlister(runs: Served[], slow: LinkRun): Served | undefined {
  return runs.find(
    ({ opened }) => !opened.readsTriples && opened.run.manifest.fingerprint === slow.run.manifest.fingerprint,
  );
}
