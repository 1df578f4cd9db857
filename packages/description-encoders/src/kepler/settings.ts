import { KgError, Random } from 'keplm/core';
import { usualLearningRate, type BatchShape, type Pooling } from 'keplm/encoder';
import type { TrainingSettings } from 'keplm/trainer';
import type { SubgraphSampler } from '../subgraph-sampler';

export interface KeplerSettings extends TrainingSettings {
  /** The scoring function of `embeddings`. Training, evaluation and prediction all take it from here. */
  score: string;
  pool: Pooling;
  /** Scores are divided by it before the softmax. */
  temperature: number;
  /** Tokens that a text is cut to, and the length of a packed row. */
  maxLength: number;
  /** Tokens of entity text in a step. `batchSize` is the most directed queries asked about those entities. */
  batchTokens: number;
  /** Masked-LM tokens in a step, as a share of `batchTokens`. At 0, training is on the knowledge loss alone. */
  mlmShare: number;
  mlmWeight: number;
  /** In the encoder, in place of its config's rates. */
  dropout: number;
}

export const USUAL_MAX_LENGTH = 64;
const USUAL_TOKENS = 1536;
const USUAL_QUERIES = 4096;
/** Attention masks and score matrices grow with the square of a step's size. */
const MAX_TOKENS = 32_768;
const TRIAL_DRAWS = 8;
/** Training between validations, as a multiple of one's cost, and in steps at least. */
const VALIDATION_PAYOFF = 10;
const MIN_STEPS_BETWEEN_VALIDATIONS = 100;

/** Two rows always hold a triple's two texts. */
export const shapeOf = (tokens: number, length: number): BatchShape => ({
  rows: Math.max(2, Math.round(tokens / length)),
  length,
});

/** Trial draws show how many tokens and queries go together on this graph, whichever of the two was asked for. */
export async function defaultKeplerSettings(
  sampler: SubgraphSampler,
  hidden: number,
  given: Partial<KeplerSettings> & { maxLength: number },
): Promise<KeplerSettings> {
  const { maxLength, score = 'transe-l2' } = given;
  const room = given.batchTokens ?? (given.batchSize ? MAX_TOKENS : Math.max(USUAL_TOKENS, 8 * maxLength));
  const shape = shapeOf(Math.min(room, MAX_TOKENS), maxLength);
  const wanted = given.batchSize ?? USUAL_QUERIES;
  let [tokens, queries, texts] = [0, 0, 0];
  for (let trial = 0; trial < TRIAL_DRAWS; trial++) {
    const { packer, rows } = await sampler.draw(shape, new Random(0, trial), given.batchTokens ? Infinity : wanted / 2);
    const lastRow = Math.floor(Math.max(...packer.spans.map(({ start }) => start)) / maxLength);
    tokens = Math.max(tokens, (lastRow + 1) * maxLength);
    queries = Math.max(queries, Math.min(wanted, 2 * rows.length));
    texts = Math.max(texts, packer.spans.length);
  }
  // Validation encodes every entity, and a text costs a third as much there as in a step.
  const stepsBetween = Math.max(
    MIN_STEPS_BETWEEN_VALIDATIONS,
    (VALIDATION_PAYOFF * sampler.texts.length) / (3 * texts),
  );
  const queriesPerEpoch = (2 * sampler.index.triples.length) / 3;
  const validateEvery = Number(((stepsBetween * queries) / queriesPerEpoch).toPrecision(2));
  return {
    score,
    pool: 'mean',
    // An L1 distance is about this many times the L2 distance.
    temperature: 0.07 * (score === 'transe' ? Math.round(Math.sqrt((2 * hidden) / Math.PI)) : 1),
    maxLength,
    batchTokens: tokens,
    batchSize: queries,
    mlmShare: 0.08,
    mlmWeight: 1,
    dropout: 0,
    seed: 0,
    lr: usualLearningRate(hidden),
    schedule: 'linear',
    warmup: 0.05,
    epochs: 3 * validateEvery,
    validateEvery,
    patience: 0,
  };
}

export function checkKeplerSettings({ score, pool, temperature, batchTokens, dropout }: KeplerSettings): void {
  const refusals: [boolean, string, string][] = [
    [!['transe', 'transe-l2'].includes(score), `KEPLER has no score "${score}"`, 'Choose transe-l2 or transe'],
    [!['cls', 'mean'].includes(pool), `There is no pooling "${pool}"`, 'Choose mean or cls'],
    [temperature === 0, '--temperature cannot be 0', 'Give a number above 0'],
    [batchTokens > MAX_TOKENS, `--batch-tokens cannot be ${batchTokens}`, `Give at most ${MAX_TOKENS}`],
    [dropout >= 1, `--dropout cannot be ${dropout}`, 'Give a number below 1'],
  ];
  for (const [applies, problem, remedy] of refusals) if (applies) throw new KgError('KG_USAGE', problem, remedy);
}
