import type { TrainingSettings } from 'keplm/trainer';

/** Each column is a name in the header or a JSON key, or else a position counted from 1. */
export interface FileLayout {
  /** The text, the first of a pair, or the passage. */
  textColumn?: string;
  pairColumn?: string;
  questionColumn?: string;
  /** The label, the tags or the answer. */
  labelColumn?: string;
  /** The document that a row comes from, or in ranking its question. */
  groupColumn?: string;
  /** Separated by commas. */
  choiceColumns?: string;
  /** Whether the first row names the columns. By default it does if it holds a known name. */
  header?: boolean;
  /** A WHATWG label, such as `gb18030`. UTF-8 by default. */
  encoding?: string;
}

/** Separates the layout from the other options. */
export function splitLayout<Options extends FileLayout>(
  options: Options,
): [FileLayout, Omit<Options, keyof FileLayout>] {
  const { textColumn, pairColumn, questionColumn, labelColumn, groupColumn, choiceColumns, header, encoding, ...rest } =
    options;
  return [{ textColumn, pairColumn, questionColumn, labelColumn, groupColumn, choiceColumns, header, encoding }, rest];
}

/** Which rows serve for what. They do not depend on `seed`, so that runs with different seeds compare. */
export interface SplitSettings {
  splitSeed: number;
  /** Train on this many examples, chosen at random. */
  limit?: number;
  validLimit?: number;
  testLimit?: number;
  /** The shares of the training file to hold out, where there is no file for the purpose. */
  validShare?: number;
  testShare?: number;
}

/** What a backbone needs, beside its parameters and files, to be built again. */
export interface BackboneSettings {
  kind: string;
  /** For one that reads a graph: where that was in training. */
  store?: string;
}

export interface TaskSettings extends TrainingSettings, SplitSettings, FileLayout {
  task: string;
  /** One of the task's heads, where it has several. */
  head?: string;
  backbone: BackboneSettings;
  /** In the order of the logits. By default the training file's, sorted. */
  labels?: string[];
  /** Whether an example is two texts. */
  pair?: boolean;
  /** By default, where all labels are numbers and some are not whole. */
  regression?: boolean;
  /** The head learns a regression's targets with these taken out. */
  targetScale?: { mean: number; deviation: number };
  /** Whether some training question has no answer, so that none may be predicted. */
  unanswerable?: boolean;
  /** Few-shot relations: the relations of an episode, the examples shown of each, and the episodes of an epoch. */
  ways?: number;
  shots?: number;
  episodes?: number;
  /** The most words in a span that is tried as an entity. By default, enough for 99.5% of the training file's. */
  maxSpan?: number;
  /** For the `mrc` head: `TYPE=TEXT`, for a type whose name will not do as its query. */
  query?: string[];
  /** The most tokens read together. */
  maxLength: number;
  /** The most tokens in one pass through the encoder. A step adds up the gradients of its passes. */
  batchTokens: number;
  /** Multiplies the rate of the head's last layer, which starts from nothing. */
  headRate: number;
  /** In place of the config's rates. */
  dropout?: number;
  weightDecay: number;
  /** The largest joint norm of a step's gradients. 0 does not clip. */
  clipNorm: number;
}
