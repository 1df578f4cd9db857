// The library's front door: one function for each user job.
import { lazy } from './lazy';

export { InputError, KgError } from 'keplm/core';
export type { EntityText, JobControl, Reporter, Split, Triple } from 'keplm/core';

export type { IndexedGraph } from 'keplm/core';
export type { LoadGraphOptions, StoreOptions } from './open-store';
export const loadGraph = lazy(async () => (await import('./open-store')).loadGraph);

export type { GraphStats, RankedEntity, SearchHit } from 'keplm/core';
export type { Audit, EntityCard, Neighbor, NeighborPage, RelationSummary, SplitResult, TriplePage } from 'keplm/store';
export type { NeighborCount } from './query-graph';
export const graphStats = lazy(async () => (await import('./query-graph')).graphStats);
export const describeEntity = lazy(async () => (await import('./query-graph')).describeEntity);
export const listRelations = lazy(async () => (await import('./query-graph')).listRelations);
export const listNeighbors = lazy(async () => (await import('./query-graph')).listNeighbors);
export const findTriples = lazy(async () => (await import('./query-graph')).findTriples);
export const searchEntities = lazy(async () => (await import('./query-graph')).searchEntities);
export const countNeighbors = lazy(async () => (await import('./query-graph')).countNeighbors);
export const longTail = lazy(async () => (await import('./query-graph')).longTail);
export const splitGraph = lazy(async () => (await import('./query-graph')).splitGraph);
export const auditGraph = lazy(async () => (await import('./query-graph')).auditGraph);

export type { TrainingResult } from 'keplm/trainer';
export type { EmbeddingResult, TrainEmbeddingsOptions } from './train-embeddings';
export const trainEmbeddings = lazy(async () => (await import('./train-embeddings')).trainEmbeddings);

export type { RankMetrics } from 'keplm/evaluation';
export type { EvaluateOptions, Evaluation } from './evaluate-run';
export const evaluateRun = lazy(async () => (await import('./evaluate-run')).evaluateRun);

export type { DatasetSummary, ImportOptions, ImportResult } from './import-graph';
export const importGraph = lazy(async () => (await import('./import-graph')).importGraph);
export const listDatasets = lazy(async () => (await import('./import-graph')).listDatasets);
export type { ExportOptions, ExportResult } from './export-triples';
export const exportTriples = lazy(async () => (await import('./export-triples')).exportTriples);

export type { LinkQuery } from 'keplm/ingest';
export type { LinkPrediction, NearestEntities, NearestOptions, PredictOptions, ScoredName } from './predict-links';
export const predictLinks = lazy(async () => (await import('./predict-links')).predictLinks);
export const nearestEntities = lazy(async () => (await import('./predict-links')).nearestEntities);

export type { ExportedEmbeddings, ExportEmbeddingsOptions } from './export-embeddings';
export const exportEmbeddings = lazy(async () => (await import('./export-embeddings')).exportEmbeddings);

export type { InitEncoderOptions, NewEncoder } from './init-encoder';
export const initEncoder = lazy(async () => (await import('./init-encoder')).initEncoder);
export type { EmbedOptions } from './embed-texts';
export const embedTexts = lazy(async () => (await import('./embed-texts')).embedTexts);
export type { ProbeOptions, ProbeResult } from './probe-encoder';
export const probeEncoder = lazy(async () => (await import('./probe-encoder')).probeEncoder);
export type { ExportedOnnx, ExportOnnxOptions } from './export-onnx';
export const exportOnnx = lazy(async () => (await import('./export-onnx')).exportOnnx);
export { pretrain, type PretrainMethod, type PretrainOptions, type PretrainResult } from './pretrain';

export * from './compare/jobs';
export * from './dkplm/jobs';
export * from './easynlp/jobs';
export * from './kg-bert/jobs';
export * from './linking/jobs';
export * from './neo4j/jobs';
export * from './entity-bert/jobs';
export * from './mama/jobs';
export * from './report/jobs';
export * from './tasks/jobs';

/** Under `mpiexec` or `srun`, shares the training and ranking that `work` does among the ranks. */
export async function withRanks<Result>(work: () => Promise<Result>): Promise<Result> {
  return (await import('keplm/trainer')).withRanks(work);
}

export type { DeviceCheck, DeviceFinding } from './check-devices';
export const checkDevices = lazy(async () => (await import('./check-devices')).checkDevices);
