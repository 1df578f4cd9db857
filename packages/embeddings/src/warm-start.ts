import { KgError, type IndexedGraph, type IndexedTriples, type Reporter, type StringColumn } from 'keplm/core';
import type { Parameter } from 'keplm/engine';
import { occursIn } from 'keplm/evaluation';
import { Run } from 'keplm/trainer';
import { loadEmbeddings, type Embeddings } from './embeddings';
import type { ScoringModel } from './scoring-model';
import type { EmbeddingSettings } from './settings';

/** For each of `earlier`, its index in `present`, or -1. */
function placesIn(present: StringColumn, earlier: StringColumn): Int32Array {
  const places = Int32Array.from({ length: earlier.length }, (_, at) =>
    at < present.length && present.get(at) === earlier.get(at) ? at : -1,
  );
  const moved = new Map<string, number>();
  places.forEach((place, at) => place < 0 && moved.set(earlier.get(at), at));
  for (let place = 0; moved.size > 0 && place < present.length; place++) {
    const at = moved.get(present.get(place));
    if (at !== undefined) places[at] = place;
  }
  return places;
}

function copyRows(source: Parameter, target: Parameter, placeOf: (row: number) => number): void {
  const { width } = source;
  for (let row = 0; row < source.shape[0]; row++) {
    if (placeOf(row) >= 0) target.data.set(source.data.subarray(row * width, (row + 1) * width), placeOf(row) * width);
  }
}

/** An earlier run, matched by id to a graph that has changed since. */
export class WarmStart {
  /** What the earlier run trained on, in the present graph's indexes. */
  readonly learned: IndexedTriples;
  private readonly entityPlaces: Int32Array;
  private readonly relationPlaces: Int32Array;

  private constructor(
    private readonly run: Run<EmbeddingSettings>,
    private readonly earlier: IndexedGraph,
    private readonly graph: IndexedGraph,
  ) {
    this.entityPlaces = placesIn(graph.entities.ids, earlier.entities.ids);
    this.relationPlaces = placesIn(graph.relations.ids, earlier.relations.ids);
    const mapped = earlier.triples.train.map(
      (index, at) => (at % 3 === 1 ? this.relationPlaces : this.entityPlaces)[index],
    );
    let end = 0;
    for (let at = 0; at < mapped.length; at += 3) {
      if (Math.min(mapped[at], mapped[at + 1], mapped[at + 2]) >= 0) mapped.copyWithin((end += 3) - 3, at, at + 3);
    }
    this.learned = mapped.subarray(0, end);
  }

  static async open(folder: string, model: ScoringModel, graph: IndexedGraph): Promise<WarmStart> {
    const run = await Run.open<EmbeddingSettings>(folder);
    if (run.manifest.kind !== 'embeddings' || run.settings.model !== model.name) {
      throw new KgError(
        'KG_MISMATCH',
        `The run at ${folder} is not of ${model.name}`,
        'Warm-start from a run of the same model',
      );
    }
    const start = new WarmStart(run, await run.loadGraph(), graph);
    start.refuseLeak();
    return start;
  }

  /**
   * The new run's defaults: the earlier run's shape, and a rising rate, since a fresh optimiser's first step at the
   * full rate would wipe out the vectors.
   */
  get settings(): Pick<EmbeddingSettings, 'dim' | 'reciprocal' | 'warmup'> {
    return { dim: this.run.settings.dim, reciprocal: this.run.settings.reciprocal, warmup: 0.3 };
  }

  async copyInto(embeddings: Embeddings, reporter: Reporter): Promise<void> {
    const { entityPlaces, relationPlaces } = this;
    const { dim, reciprocal } = this.settings;
    const relationCount = this.graph.relations.ids.length;
    if (embeddings.entities.width !== dim || embeddings.relations.parameter.shape[0] > relationCount !== reciprocal) {
      throw new KgError(
        'KG_MISMATCH',
        `The run at ${this.run.folder} has --dim ${dim} and ${reciprocal ? '' : 'no '}reciprocal relations`,
        'Leave those flags out',
      );
    }
    const source = await loadEmbeddings(this.run, this.earlier);
    copyRows(source.entities, embeddings.entities, (row) => entityPlaces[row]);
    copyRows(source.relations.parameter, embeddings.relations.parameter, (row) => {
      const place = relationPlaces[row % relationPlaces.length];
      return place < 0 || row < relationPlaces.length ? place : place + relationCount;
    });
    const kept = entityPlaces.filter((place) => place >= 0).length;
    reporter.message(`${kept} of ${embeddings.entities.shape[0]} entities start from ${this.run.folder}.`);
  }

  /** After a new split, the earlier model has already learned triples that are now meant to test it. */
  private refuseLeak(): void {
    const { graph } = this;
    for (const split of ['valid', 'test'] as const) {
      const stillTrained = occursIn(graph, graph.triples[split], graph.triples.train);
      const leaked = occursIn(graph, graph.triples[split], this.learned).filter(
        (learned, row) => learned && !stillTrained[row],
      ).length;
      if (leaked > 0) {
        throw new KgError(
          'KG_MISMATCH',
          `The run at ${this.run.folder} was trained on ${leaked} of this store's ${split} triples`,
          'Train without --warm-start',
        );
      }
    }
  }
}
