import { setImmediate } from 'node:timers/promises';
import { formatBytes, KgError, silentReporter, type JobControl } from 'keplm/core';
import type { StringTable } from '../string-table';
import { BYTES_PER_UNIT, FrequentGrams } from './grams';
import { UnitText } from './units';

export interface DiscoverySettings {
  /** The fewest occurrences of a candidate. */
  minCount: number;
  /** The most units in a candidate: characters in Chinese, words in English. */
  longestWord: number;
  /** The least normalised mutual information (Bouma, 2009) of a candidate, from 0 to 1. By default any. */
  minNpmi?: number;
  /** The share of the candidates to keep, best first. */
  keepShare: number;
  maxWords: number;
  /** Every letter and digit is a unit, in any script. */
  byCharacter: boolean;
}

export const DISCOVERY_DEFAULTS: DiscoverySettings = {
  minCount: 5,
  longestWord: 6,
  minNpmi: undefined,
  keepShare: 0.5,
  maxWords: 100_000,
  byCharacter: false,
};

/** `score` is the sum of the three figures after it, which are in bits. */
export interface NewWord {
  word: string;
  count: number;
  score: number;
  mutualInformation: number;
  leftEntropy: number;
  rightEntropy: number;
  npmi: number;
}

export interface Discovery {
  /** The characters or words that were counted. */
  units: number;
  /** Those that passed the thresholds, and are not in the dictionary. */
  candidates: number;
  /** By score, then by count, then by code point. */
  words: NewWord[];
}

const LONGEST_WORD = 32;
const GRAMS_BETWEEN_PAUSES = 50_000;
/** Below this, the memory need is not worth a line. */
const NOTABLE_BYTES = 1e8;

export function checkDiscoverySettings(given: Partial<DiscoverySettings>): void {
  const isWhole = (value: number, least: number): boolean => Number.isInteger(value) && value >= least;
  const rules: [flag: string, value: number | undefined, accepts: (value: number) => boolean, wanted: string][] = [
    ['min-count', given.minCount, (value) => isWhole(value, 1), 'a whole number above 0'],
    ['max-words', given.maxWords, (value) => isWhole(value, 1), 'a whole number above 0'],
    ['longest-word', given.longestWord, (value) => isWhole(value, 2) && value <= LONGEST_WORD, `2 to ${LONGEST_WORD}`],
    ['min-npmi', given.minNpmi, (value) => value >= 0 && value <= 1, 'a number from 0 to 1'],
    ['keep-share', given.keepShare, (value) => value > 0 && value <= 1, 'a number above 0, and at most 1'],
  ];
  for (const [flag, value, accepts, wanted] of rules)
    if (value !== undefined && !accepts(value))
      throw new KgError('KG_USAGE', `--${flag} cannot be ${value}`, `Give ${wanted}`);
}

/** So that the order in which a sum was taken breaks no tie. */
const rounded = (value: number): number => Math.round(value * 1e9) / 1e9;

const byMerit = (a: NewWord, b: NewWord): number =>
  b.score - a.score || b.count - a.count || Buffer.compare(Buffer.from(a.word), Buffer.from(b.word));

function measure(grams: FrequentGrams, gram: number, units: number): Omit<NewWord, 'word'> {
  const count = grams.countOf(gram);
  const cohesion = grams.mutualInformation(gram);
  const [left, right] = [grams.entropy(gram, -1), grams.entropy(gram, grams.length)];
  return {
    count,
    score: rounded(cohesion + left + right),
    mutualInformation: rounded(cohesion),
    leftEntropy: rounded(left),
    rightEntropy: rounded(right),
    npmi: rounded(cohesion / Math.log2(units / count)),
  };
}

/**
 * New-word discovery: the frequent n-grams whose parts hold together (mutual information) and whose neighbours vary
 * (entropy). Words of the `dictionary` are left out.
 */
export async function discoverWords(
  texts: Iterable<string> | AsyncIterable<string>,
  options: Partial<DiscoverySettings> & JobControl & { dictionary?: StringTable } = {},
): Promise<Discovery> {
  checkDiscoverySettings(options);
  const setting = <Name extends keyof DiscoverySettings>(name: Name): DiscoverySettings[Name] =>
    (options as Partial<DiscoverySettings>)[name] ?? DISCOVERY_DEFAULTS[name];
  const { dictionary, minNpmi = -Infinity, signal, reporter = silentReporter } = options;
  const [longestWord, maxWords] = [setting('longestWord'), setting('maxWords')];
  const text = new UnitText(setting('byCharacter'));
  for await (const each of texts) text.add(each);
  const bytes = BYTES_PER_UNIT * text.units.length;
  if (bytes > NOTABLE_BYTES) reporter.message(`Counting the words takes about ${formatBytes(bytes)} of memory.`);

  const grams = new FrequentGrams(text, setting('minCount'));
  const best: NewWord[] = [];
  let [candidates, bar] = [0, -Infinity];
  const progress = reporter.task('Finding words', longestWord - 1);
  try {
    for (grams.lengthen(); grams.length < longestWord;) {
      grams.lengthen();
      const { first, end, length } = grams;
      for (let gram = first; gram < end; gram++) {
        if ((gram - first) % GRAMS_BETWEEN_PAUSES === 0) {
          progress.update(length - 2 + (gram - first) / (end - first));
          await setImmediate();
          if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Finding words was stopped', 'Run it again');
        }
        const figures = measure(grams, gram, text.count);
        const spell = (): string => text.spell(grams.placeOf(gram), length);
        if (figures.npmi < minNpmi || (dictionary?.indexOf(spell()) ?? -1) >= 0) continue;
        candidates++;
        if (figures.score >= bar) best.push({ word: spell(), ...figures });
        if (best.length < 2 * maxWords) continue;
        best.sort(byMerit).length = maxWords;
        bar = best[maxWords - 1].score;
      }
    }
  } finally {
    progress.finish();
  }
  const wanted = Math.ceil(rounded(setting('keepShare') * candidates));
  if (wanted > maxWords) reporter.message(`Kept the best ${maxWords} of ${wanted} words. Raise --max-words for more.`);
  return { units: text.count, candidates, words: best.sort(byMerit).slice(0, Math.min(wanted, maxWords)) };
}
