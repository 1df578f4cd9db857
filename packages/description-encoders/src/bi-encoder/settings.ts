import { KgError } from 'keplm/core';
import { findModel } from 'keplm/embeddings';
import type { BatchShape, Pooling } from 'keplm/encoder';
import { flagOf, type TrainingSettings } from 'keplm/trainer';

export const KEPLER_VARIANTS = ['wiki', 'only-desc', 'ke', 'rel', 'cond'] as const;
export const KNOWLEDGE_LOSSES = ['softmax', 'logistic'] as const;
export const SAMPLINGS = ['neighborhoods', 'triples'] as const;

/** Of KEPLER and of the contrastive recipe, which are one model: entities and queries are encoded apart, then compared. */
export interface BiEncoderSettings extends TrainingSettings {
  /** `rel` encodes each relation's text for its vector. `cond` and `contrastive` encode an anchor together with its relation. */
  variant: (typeof KEPLER_VARIANTS)[number] | 'contrastive';
  /** KEPLER as published: descriptions without names, vectors as they come, one random vector a relation, no self-link rule. */
  paper: boolean;
  /** The scoring function of `embeddings`. Training, evaluation and prediction all take it from here. */
  score: string;
  pool: Pooling;
  /** `softmax` is over the entities of the step. `logistic` has `negatives` corrupted answers for each query. */
  loss: (typeof KNOWLEDGE_LOSSES)[number];
  negatives: number;
  /** Whether the softmax also has a query's own anchor as a negative. */
  selfNegatives: boolean;
  /** γ of the logistic loss. In the softmax it is taken off the answer's score. */
  margin: number;
  /** Scores are divided by it before the softmax. */
  temperature: number;
  /** `neighborhoods` draws triples that share entities, and `triples` draws each on its own. */
  sampling: (typeof SAMPLINGS)[number];
  /** Tokens that a text is cut to. */
  maxLength: number;
  /** The most tokens of graph text in a step. `batchSize` is the most directed queries. */
  batchTokens: number;
  /** Tokens that go through the encoder at once, which set the memory need, and the most vectors that they yield. */
  passTokens: number;
  passVectors: number;
  /** Masked-LM tokens, as a share of the graph's. At 0, training is on the knowledge loss alone. */
  mlmShare: number;
  mlmWeight: number;
  /** In the encoder, in place of its config's rates. */
  dropout: number;
}

/** Relation tokens behind one copy of an entity's text. */
export const MOST_RELATION_TOKENS = 16;
/** Masks and score matrices grow with the square of these. */
export const LIMITS = { passTokens: 32_768, batchTokens: 1_048_576, batchSize: 16_384, negatives: 64 };

type Sizing = Pick<BiEncoderSettings, 'variant' | 'maxLength' | 'loss' | 'negatives'>;

/** The texts that one triple may need: its ends, those of its two queries, and its corrupted answers. */
export const textsPerTriple = ({ variant, loss, negatives }: Sizing): number =>
  (variant === 'cond' || variant === 'rel' || variant === 'contrastive' ? 4 : 2) +
  (loss === 'logistic' ? 2 * negatives : 0);

/** A pass of about this many tokens. It always has room for one triple. */
export function shapeOf(tokens: number, settings: Sizing): BatchShape {
  const length = settings.maxLength + (settings.variant === 'contrastive' ? MOST_RELATION_TOKENS : 0);
  return { rows: Math.max(textsPerTriple(settings), Math.round(tokens / length)), length };
}

export const passesPerStep = ({ batchTokens, passTokens }: BiEncoderSettings): number =>
  Math.max(1, Math.round(batchTokens / passTokens));

/** Refuses what no default can mend, before anything is drawn. */
export function checkChoices(settings: Partial<BiEncoderSettings>): void {
  const choices = {
    variant: [...KEPLER_VARIANTS, 'contrastive'],
    loss: KNOWLEDGE_LOSSES,
    sampling: SAMPLINGS,
    pool: ['mean', 'cls'],
  };
  for (const [name, allowed] of Object.entries<readonly string[]>(choices)) {
    const value = settings[name as keyof typeof choices];
    if (value !== undefined && !allowed.includes(value))
      throw new KgError('KG_USAGE', `${flagOf(name)} cannot be ${value}`, `Choose ${allowed.join(', ')}`);
  }
  for (const [name, most] of Object.entries(LIMITS)) {
    const value = settings[name as keyof typeof LIMITS];
    if (value !== undefined && !(Number.isInteger(value) && value >= 1 && value <= most))
      throw new KgError('KG_USAGE', `${flagOf(name)} cannot be ${value}`, `Give a whole number from 1 to ${most}`);
  }
}

export function checkBiEncoderSettings(settings: BiEncoderSettings, hidden: number): void {
  const { score, variant, loss, temperature, dropout, mlmShare } = settings;
  const refusals: [boolean, string, string][] = [
    [
      hidden % findModel(score).parts !== 0,
      `${score} cannot divide the encoder's ${hidden} values into its parts`,
      'Choose another --score',
    ],
    [temperature === 0, '--temperature cannot be 0', 'Give a number above 0'],
    [dropout >= 1, `--dropout cannot be ${dropout}`, 'Give a number below 1'],
    [variant === 'ke' && mlmShare > 0, 'The ke variant has no masked LM', 'Leave out --mlm-share'],
    [
      variant === 'contrastive' && settings.pool !== 'mean',
      'The contrastive recipe pools by the mean',
      'Leave out --pool',
    ],
    [
      dropout > 0 && loss === 'softmax' && passesPerStep(settings) > 1,
      'A step of several passes encodes each text twice, and dropout would make the two differ',
      'Leave out --dropout, or raise --pass-tokens to --batch-tokens',
    ],
  ];
  for (const [applies, problem, remedy] of refusals) if (applies) throw new KgError('KG_USAGE', problem, remedy);
}
