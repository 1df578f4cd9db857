import { Random, ranks, type IndexedGraph } from 'keplm/core';
import { findModel } from 'keplm/embeddings';
import { usualLearningRate, type Encoder } from 'keplm/encoder';
import { definedOnly } from 'keplm/trainer';
import { BiEncoder } from './model';
import {
  checkChoices,
  LIMITS,
  MOST_RELATION_TOKENS,
  shapeOf,
  textsPerTriple,
  type BiEncoderSettings,
} from './settings';
import { StepSampler } from './step-sampler';
import { validationSize } from './validation';

type Given = Partial<BiEncoderSettings> & Pick<BiEncoderSettings, 'variant'>;
type Sizes = Pick<BiEncoderSettings, 'batchSize' | 'batchTokens' | 'passTokens' | 'passVectors' | 'validateEvery'>;

const KEPLER = {
  paper: false,
  score: 'transe-l2',
  pool: 'mean',
  loss: 'softmax',
  negatives: 1,
  selfNegatives: false,
  sampling: 'neighborhoods',
  maxLength: 64,
  mlmShare: 0.08,
  mlmWeight: 1,
  dropout: 0,
} as const;
const PAPER = {
  score: 'transe',
  pool: 'cls',
  loss: 'logistic',
  sampling: 'triples',
  maxLength: 512,
  mlmShare: 1,
  dropout: 0.1,
} as const;
const CONTRASTIVE = { maxLength: 48, mlmShare: 0, margin: 0.02 } as const;
const PAPER_MARGIN = 4;

const USUAL_TOKENS = 1536;
/** A step with more than this is divided into passes. */
const MOST_PASS_TOKENS = 4096;
const USUAL_QUERIES = 4096;
const TRIAL_DRAWS = 8;
/** Room beyond what the trials needed. */
const SLACK = 1.25;
/** Training between validations, as a multiple of one's cost, and in steps at least. */
const VALIDATION_PAYOFF = 10;
const MIN_STEPS_BETWEEN_VALIDATIONS = 100;

/** For vectors of unit length. A sum of moduli or magnitudes is this many times the L2 distance. */
function usualTemperature(score: string, dim: number, variant: string): number {
  const scales = {
    dot: 1,
    l2: 1,
    l1: Math.sqrt((2 * dim) / Math.PI),
    modulus: Math.sqrt((Math.PI * dim) / 8),
  };
  return Number(((variant === 'contrastive' ? 0.05 : 0.07) * scales[findModel(score).similarity.name]).toPrecision(2));
}

/**
 * Trial draws show how many tokens, vectors and queries go together on this graph, whichever of them was asked for.
 * They are those of all the ranks' step.
 */
async function measureSizes(model: BiEncoder, graph: IndexedGraph, given: Given): Promise<Sizes> {
  const { settings } = model;
  const sampler = new StepSampler(model, graph);
  const byQueries = given.batchSize !== undefined && given.batchTokens === undefined;
  const usual = Math.max(given.passTokens ?? USUAL_TOKENS, given.passTokens ? 0 : 8 * settings.maxLength);
  const { count } = ranks();
  const room = given.batchTokens ?? (byQueries ? Infinity : count * usual);
  const mostPassTokens =
    given.passTokens ?? (settings.dropout > 0 && settings.loss === 'softmax' ? 8 : 1) * MOST_PASS_TOKENS;
  const evenPasses = (tokens: number): number => Math.ceil(tokens / mostPassTokens);
  const shape = shapeOf(byQueries ? mostPassTokens : room / evenPasses(room), settings);
  const mostQueries = given.batchSize ? count * given.batchSize : Math.min(LIMITS.batchSize, count * USUAL_QUERIES);
  checkChoices({ batchSize: mostQueries });
  const limits = { queries: mostQueries, passes: evenPasses(room), shape, slots: Infinity };
  let [rows, vectors, queries, texts] = [0, 0, 0, 0];
  for (let trial = 0; trial < TRIAL_DRAWS; trial++) {
    const step = await sampler.draw(limits, new Random(0, trial));
    const { passes } = step.packing;
    const lastRow = Math.floor(Math.max(...passes.at(-1)!.packer.spans.map(({ start }) => start)) / shape.length);
    rows = Math.max(rows, (passes.length - 1) * shape.rows + lastRow + 1);
    vectors = Math.max(vectors, ...passes.map((pass) => pass.vectors));
    queries = Math.max(queries, step.queries.length);
    texts = Math.max(texts, step.candidates.length);
  }
  const tokens = given.batchTokens ?? rows * shape.length;
  const pass = shapeOf(tokens / evenPasses(tokens), settings);
  const passTokens = given.passTokens ?? pass.rows * pass.length;
  // A step of a stated size that turns out longer than any trial spills into a further pass, where it can.
  const spare = byQueries && settings.dropout === 0 && settings.loss === 'softmax' ? 1 : 0;
  // Validation encodes the entities, and a text costs a third as much there as in a step.
  const validated = validationSize(graph).candidates;
  const stepsBetween = Math.max(MIN_STEPS_BETWEEN_VALIDATIONS, (VALIDATION_PAYOFF * validated) / (3 * texts));
  return {
    batchSize: queries,
    batchTokens: (evenPasses(tokens) + spare) * passTokens,
    passTokens,
    passVectors: Math.max(Math.ceil(SLACK * vectors), textsPerTriple(settings), 1 + MOST_RELATION_TOKENS),
    validateEvery: Number(((stepsBetween * queries) / ((2 * graph.triples.train.length) / 3)).toPrecision(2)),
  };
}

export async function defaultBiEncoderSettings(
  encoder: Encoder,
  graph: IndexedGraph,
  given: Given,
): Promise<BiEncoderSettings> {
  checkChoices(given);
  const dim = encoder.bert.config.hidden_size;
  const recipe = {
    ...KEPLER,
    ...(given.paper && PAPER),
    ...(given.variant === 'contrastive' && CONTRASTIVE),
    ...(given.variant === 'ke' && { mlmShare: 0 }),
  };
  const { score, loss } = { ...recipe, ...definedOnly(given) };
  const unsized = {
    margin: loss === 'logistic' ? PAPER_MARGIN : 0,
    temperature: usualTemperature(score, dim, given.variant),
    seed: 0,
    lr: usualLearningRate(dim),
    schedule: 'linear',
    warmup: 0.05,
    patience: 0,
    ...recipe,
    variant: given.variant,
    maxLength: encoder.maxLength(given.maxLength, recipe.maxLength),
  } as const;
  const trial = new BiEncoder(
    encoder,
    { ...unsized, ...definedOnly(given) } as BiEncoderSettings,
    graph.relations.ids.length,
  );
  const sizes = await measureSizes(trial, graph, given);
  return { ...unsized, ...sizes, epochs: 3 * sizes.validateEvery };
}
