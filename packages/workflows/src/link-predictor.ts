import { resolve } from 'node:path';
import { fingerprintGraph, KgError, type IndexedGraph, type LinkScorer } from 'keplm/core';
import { withDevice, type Device, type DeviceOptions } from 'keplm/engine';
import {
  ensembleScorer,
  fitEnsemble,
  relationScorer,
  type CandidateSet,
  type EnsembleFit,
  type EnsembleScorer,
  type RelationScorer,
} from 'keplm/evaluation';
import { LinkRun, type ScorerOptions, type Scorers } from './link-model';
import { loadGraph } from './open-store';
import { CacheFile, type CacheKey } from './run-cache';
import { withDescribed } from './triple-parts';

export interface PredictorOptions extends DeviceOptions, ScorerOptions {
  /** The folder that training wrote. Several runs on one graph are combined, by weights learned on its validation split. */
  run: string | string[];
  /** With a KG-BERT run: the run, or runs combined, whose best candidates it orders anew. */
  rerank?: string | string[];
  /** A store that must still hold the data that the run was trained on. */
  store?: string;
  /** A store with another graph to work on. Runs that read text need not have seen its entities. */
  graphStore?: string;
  /** By default, the entities of the ranked split if it is inductive, and otherwise all. */
  candidates?: CandidateSet;
}

/** One run's scorer, or several runs' combined. */
export interface Combined {
  scorer: LinkScorer;
  runs: string[];
  /** Present where there are several. */
  ensemble?: EnsembleFit & Pick<EnsembleScorer, 'weightsFor'> & { members: LinkScorer[] };
}

const refuse = (problem: string, remedy: string): never => {
  throw new KgError('KG_USAGE', problem, remedy);
};

/** Gives every candidate the same score for an anchor that the model has no vector for. */
function blindBeyond(scorer: LinkScorer, entityCount: number): LinkScorer {
  return {
    async score({ anchors, relations }, candidates) {
      const scores = await scorer.score(
        { anchors: anchors.map((anchor) => (anchor < entityCount ? anchor : 0)), relations },
        candidates,
      );
      anchors.forEach((anchor, row) => {
        if (anchor >= entityCount) scores.fill(0, row * candidates.length, (row + 1) * candidates.length);
      });
      return scores;
    },
  };
}

function checkTogether(runs: LinkRun[], first: LinkRun[], { neighborHops }: PredictorOptions): void {
  const all = [...runs, ...first];
  if (runs.length === 0) refuse('There is no run', 'Give the folder that training wrote');
  if (new Set(all.map(({ run }) => resolve(run.folder))).size < all.length)
    refuse('A run is named twice', 'Give each once');
  const slow = [...(runs.length > 1 ? runs : []), ...first].find(({ readsTriples }) => readsTriples);
  if (slow) {
    const { folder } = slow.run;
    refuse(
      `The KG-BERT run at ${folder} is too slow to be combined or re-ranked`,
      `Give it alone, with --rerank for each other run`,
    );
  }
  if (first.length > 0 && !runs[0].readsTriples)
    refuse('Only KG-BERT re-ranks', 'Give a run of kg pretrain kg-bert, or leave out --rerank');
  if (neighborHops && !all.some(({ readsText, readsTriples }) => readsText && !readsTriples))
    refuse('Only runs of KEPLER and the contrastive recipe take --neighbor-hops', 'Leave it out');
  // Where a store has no validation split, each run holds out its own, which another may have trained on.
  const stranger = all.slice(1).find(({ graph }) => fingerprintGraph(graph) !== fingerprintGraph(all[0].graph));
  if (stranger) {
    throw new KgError(
      'KG_MISMATCH',
      `The runs at ${all[0].run.folder} and ${stranger.run.folder} differ in their graph or its splits`,
      'Train both on one store, with the same --seed if it has no validation split',
    );
  }
}

/** The runs that a command names, and the graph that they are asked about. */
export class Predictor {
  private constructor(
    readonly runs: LinkRun[],
    /** Those whose candidates are re-ranked. */
    private readonly first: LinkRun[],
    readonly graph: IndexedGraph,
    private readonly device: Device,
    private readonly options: PredictorOptions,
  ) {}

  static async use<Result>(options: PredictorOptions, use: (predictor: Predictor) => Promise<Result>): Promise<Result> {
    const { store, graphStore } = options;
    const open = (folders: string | string[] = []): Promise<LinkRun[]> =>
      Promise.all([folders].flat().map(LinkRun.open));
    const [runs, first] = [await open(options.run), await open(options.rerank)];
    checkTogether(runs, first, options);
    if (store !== undefined) runs[0].run.checkData(fingerprintGraph(await loadGraph({ store })));
    const blind = [...runs, ...first].find(({ readsText }) => !readsText);
    if (blind && graphStore !== undefined)
      refuse(
        `The run at ${blind.run.folder} has vectors for its own entities only`,
        'Give a run that reads text, or leave out --graph-store',
      );
    const graph = graphStore === undefined ? runs[0].graph : await loadGraph({ store: graphStore, descriptions: true });
    return withDevice(options, (device) => use(new Predictor(runs, first, graph, device, options)));
  }

  get name(): string {
    return this.runs.map(({ run }) => run.folder).join(' + ');
  }

  /** All that scores depend on. */
  get cacheKey(): CacheKey {
    return this.keyOf([...this.runs, ...this.first]);
  }

  /** `described` are the texts of further entities, which are numbered after the graph's. */
  links(described: string[] = []): Promise<Combined> {
    return this.combine(this.runs, described);
  }

  /** Present under `rerank`. */
  async firstStage(described: string[] = []): Promise<Combined | undefined> {
    return this.first.length > 0 ? this.combine(this.first, described) : undefined;
  }

  /** For work that compares the scores of different queries, which a combination's weights are not fitted for. */
  single(work: string): LinkRun {
    if (this.runs.length > 1 || this.first.length > 0)
      refuse(`Runs are combined and re-ranked to find entities, not to ${work}`, 'Give one run');
    return this.runs[0];
  }

  async relations(described: string[] = []): Promise<RelationScorer> {
    const only = this.single('find relations');
    this.checkReads([only], described);
    const { links, relations } = await this.scorersOf(only, described);
    if (relations && this.graph !== only.graph)
      refuse(
        `The run at ${only.run.folder} names only its own graph's relations`,
        'Leave out --graph-store, or rank a file with --data',
      );
    return relations ?? relationScorer(links!, this.graph.relations.ids.length);
  }

  /** Runs that share a graph still differ in the texts that they hold of it, so each reads its own copy. */
  private async scorersOf(each: LinkRun, described: string[]): Promise<Scorers> {
    const graph = this.options.graphStore === undefined ? each.graph : this.graph;
    return (await each.load(this.device)).scorersFor(withDescribed(graph, described), this.options);
  }

  private keyOf(runs: LinkRun[]): CacheKey {
    const { graph, options } = this;
    const columns =
      graph === this.runs[0].graph ? [] : [graph.entities, graph.relations].flatMap((part) => Object.values(part));
    return [
      JSON.stringify([runs.map(({ stamp }) => stamp), options.neighborHops, options.candidates]),
      fingerprintGraph(graph),
      ...columns.flatMap((column) => [column?.offsets, column?.bytes]),
    ];
  }

  private checkReads(runs: LinkRun[], described: string[]): void {
    if (described.length > 0 && !runs.some(({ readsText }) => readsText))
      refuse(
        `The run at ${runs[0].run.folder} cannot read a description`,
        'Give a run of kg pretrain kepler, contrastive or kg-bert',
      );
  }

  private async combine(runs: LinkRun[], described: string[]): Promise<Combined> {
    const { graph, options } = this;
    this.checkReads(runs, described);
    const members: LinkScorer[] = [];
    for (const each of runs) {
      const { links } = await this.scorersOf(each, described);
      if (!links)
        return refuse(
          `The run at ${each.run.folder} only names the relation of two entities`,
          'Train one with --task link',
        );
      members.push(each.readsText || described.length === 0 ? links : blindBeyond(links, graph.entities.ids.length));
    }
    const folders = runs.map(({ run }) => run.folder);
    if (runs.length === 1) return { scorer: members[0], runs: folders };

    const kept = new CacheFile<EnsembleFit>(runs[0].run, 'weights', this.keyOf(runs), options.reporter);
    let [fit] = await kept.read();
    if (!fit) {
      options.reporter?.message('Learning how to weigh the runs, on the validation split. This is done once.');
      await kept.add((fit = await fitEnsemble(members, graph, options)));
    }
    const scorer = ensembleScorer(members, fit.weights, graph);
    return { scorer, runs: folders, ensemble: { ...fit, members, weightsFor: scorer.weightsFor } };
  }
}
