import { Random, type IndexedGraph } from 'keplm/core';
import type { Device } from 'keplm/engine';
import type { RelationScorer, TripleScorer } from 'keplm/evaluation';
import type { Run } from 'keplm/trainer';
import { EntityTexts } from '../entity-texts';
import { loadRunEncoder } from '../run-encoder';
import { ClassifierScores, SequenceClassifier } from './classifier';
import { relationTexts, Sequences, type GraphTexts } from './sequences';
import type { KgBertSettings, KgBertTask } from './settings';

export const classesOf = (task: KgBertTask, { relations }: IndexedGraph): number =>
  task === 'relation' ? relations.ids.length : 2;

/** What KG-BERT reads of each entity and relation. */
export function kgBertTexts(
  { entities, relations }: IndexedGraph,
  { text }: KgBertSettings,
): GraphTexts & { entities: EntityTexts } {
  return {
    entities: new EntityTexts(text === 'name' ? { ...entities, descriptions: undefined } : entities),
    relations: relationTexts(relations),
  };
}

/** A run of the `relation` task has only `relations`, and the others only `links`. */
export interface KgBertScorers {
  links?: TripleScorer;
  relations?: RelationScorer;
}

/**
 * Loads the best model of a run of `kg pretrain kg-bert`, whose own graph is `trained`. What it returns scores any
 * graph from its texts, though the classes of the `relation` task stay the relations of `trained`.
 */
export async function loadKgBert(
  run: Run<KgBertSettings>,
  trained: IndexedGraph,
  device: Device,
): Promise<(graph: IndexedGraph) => KgBertScorers> {
  const { task, maxLength } = run.settings;
  const encoder = await loadRunEncoder(run);
  const classifier = new SequenceClassifier(encoder, classesOf(task, trained), new Random(0));
  await run.loadModel(classifier.parameters);
  return (graph) => {
    const scores = new ClassifierScores(
      device,
      classifier,
      new Sequences(encoder, kgBertTexts(graph, run.settings), maxLength),
    );
    return task === 'relation'
      ? { relations: scores.relations }
      : { links: scores.triples(graph.relations.ids.length) };
  };
}
