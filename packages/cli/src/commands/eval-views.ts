import { NEIGHBOR_BANDS, neighborBandLabel, range } from 'keplm/core';
import type {
  ClassificationEvaluation,
  EnsembleSummary,
  Evaluation,
  RankMetrics,
  RelationEvaluation,
} from 'keplm/workflows';
import { printable, table, type Cell } from '../output';

const COLUMNS = { mrr: 'MRR', hits1: 'Hits@1', hits3: 'Hits@3', hits10: 'Hits@10', mr: 'MR', amri: 'AMRI' } as const;
const METRICS = Object.keys(COLUMNS) as (keyof typeof COLUMNS)[];

const row = (label: string, metrics: RankMetrics): Cell[] => [
  label,
  ...METRICS.map((name) => metrics[name]),
  metrics.queries,
];
const metricsTable = (title: string, rows: Cell[][]): string =>
  table([title, ...Object.values(COLUMNS), 'queries'], rows);

function showProtocol({ candidates, queries, protocol }: Evaluation): string {
  const { setting, graph, filter, tieGap, unseenTriples, unseenEntities, sampled, triples, fingerprint } = protocol;
  const which =
    protocol.candidates === 'all entities'
      ? `all ${candidates} entities`
      : `the ${candidates} entities of the ranked split`;
  return [
    graph
      ? `Setting: ${setting}, on the graph of ${printable(graph.store)}, which shares ${graph.sharedEntities} entities with the run's.`
      : `Setting: ${setting}.`,
    `Candidates: ${which}, less the other answers in ${filter.join(', ')}.`,
    `Ties: mean rank (best and worst differ by ${+tieGap.toFixed(4)} on average).`,
    !graph && `Triples with an entity unseen in training: ${unseenTriples}, ${unseenEntities}.`,
    sampled && `Sampled: ${queries / 2} of ${triples} triples.`,
    `Data fingerprint: ${fingerprint}.`,
  ]
    .filter(Boolean)
    .join('\n');
}

/** With each member's MRR beside the ensemble's. */
function showNeighbors({ byNeighbors, ensemble }: Evaluation): string {
  const members = ensemble?.members ?? [];
  return table(
    ["answer's neighbours", ...Object.values(COLUMNS), 'queries', ...members.map(({ run }) => `MRR of ${run}`)],
    byNeighbors.map((slice, at) => [
      ...row(slice.neighbors, slice),
      ...members.map((member) => member.byNeighbors[at].mrr),
    ]),
  );
}

function showWeights({ members, fittedQueries, fittedOnRanked }: EnsembleSummary): string {
  const FACTORS = { byAnchor: "× query's neighbours", byCandidate: "× candidate's neighbours" } as const;
  const bands = Array.from(range(NEIGHBOR_BANDS.length), neighborBandLabel);
  const rows = members.flatMap(({ run, weights }) =>
    Object.entries(FACTORS).map(([factor, label], at): Cell[] => [
      ...(at === 0 ? [run, weights.weight.toFixed(2)] : ['', '']),
      label,
      ...weights[factor as keyof typeof FACTORS].map((value) => value.toFixed(2)),
    ]),
  );
  return [
    table(['run', 'weight', '', ...bands], rows),
    `The weights were fitted on ${fittedQueries} validation queries. --json has those by relation too.`,
    ...(fittedOnRanked ? ['That is the split ranked here, so the combined figures are optimistic.'] : []),
  ].join('\n');
}

export function showEvaluation(result: Evaluation, byRelation: boolean): string {
  const { split, intervals, bySide, classification, ensemble, reranked } = result;
  const bound = (label: string, end: number): Cell[] => [label, ...METRICS.map((name) => intervals[name][end])];
  const sections = [
    reranked &&
      `Re-ranked: only the top ${reranked.top} candidates of ${printable(reranked.run)} were scored. This is not a full ranking by ${printable(result.run)}.`,
    metricsTable('', [
      row(reranked ? `${split}, re-ranked` : ensemble ? `${split}, together` : split, result),
      bound('  95% from', 0),
      bound('  95% to', 1),
      row('tails', bySide.tail),
      row('heads', bySide.head),
      ...(reranked ? [row('before re-ranking', reranked.before)] : []),
      ...(ensemble?.members ?? []).map((member) => row(`${member.run} alone`, member)),
    ]),
    showNeighbors(result),
    byRelation &&
      metricsTable(
        'relation',
        result.byRelation.map((slice) => row(slice.name, slice)),
      ),
    ensemble && showWeights(ensemble),
    classification &&
      `Triple classification: accuracy ${classification.accuracy.toFixed(4)}, F1 ${classification.f1.toFixed(4)}.`,
    showProtocol(result),
  ];
  return sections.filter(Boolean).join('\n\n');
}

export const showClassification = ({
  split,
  accuracy,
  f1,
  positives,
  negatives,
  protocol,
}: ClassificationEvaluation): string =>
  [
    table(['', 'accuracy', 'F1', 'facts', 'negatives'], [[split, accuracy, f1, positives, negatives]]),
    '',
    protocol.negatives === 'labelled'
      ? 'Negatives: as labelled in the data.'
      : 'Negatives: sampled, since the data labels none. Each fact had its head or its tail replaced.',
    `Threshold: ${protocol.threshold}.`,
    `Data fingerprint: ${protocol.fingerprint}.`,
  ].join('\n');

export const showRelationRanking = (result: RelationEvaluation): string =>
  [
    metricsTable('', [row(result.split, result)]),
    '',
    `Candidates: all ${result.candidates} relations, less the others from the same head to the same tail.`,
    `Data fingerprint: ${result.protocol.fingerprint}.`,
  ].join('\n');
