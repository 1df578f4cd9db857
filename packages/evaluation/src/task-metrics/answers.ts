import { f1Of } from './labels';

const ASCII_PUNCTUATION = /[!-/:-@[-`{-~]/g;
const ARTICLES = /(?<![\p{L}\p{N}])(an?|the)(?![\p{L}\p{N}])/gu;

function wordsOf(answer: string, language: 'en' | 'zh'): string[] {
  const plain = answer.toLowerCase().replace(ASCII_PUNCTUATION, '');
  const spaced =
    language === 'zh' ? plain.replace(/\p{P}/gu, '').replace(/\p{Script=Han}/gu, ' $& ') : plain.replace(ARTICLES, ' ');
  return spaced.split(/\s+/).filter(Boolean);
}

function overlapF1(found: string[], wanted: string[]): number {
  if (found.length === 0 || wanted.length === 0) return +(found.length === wanted.length);
  const left = new Map<string, number>();
  for (const word of wanted) left.set(word, (left.get(word) ?? 0) + 1);
  const shared = found.filter((word) => left.set(word, (left.get(word) ?? 0) - 1).get(word)! >= 0);
  return f1Of(shared.length, found.length, wanted.length).f1;
}

/**
 * Against the nearest gold answer; with none, the empty answer is right. English is scored as in SQuAD, by words
 * without articles or punctuation. Chinese is scored as in MLQA, where each character is a word.
 */
export function answerScores(
  predicted: string,
  gold: readonly string[],
  language: 'en' | 'zh',
): Record<'exactMatch' | 'f1', number> {
  const found = wordsOf(predicted, language);
  const answers = (gold.length > 0 ? gold : ['']).map((answer) => wordsOf(answer, language));
  return {
    exactMatch: +answers.some((wanted) => wanted.join(' ') === found.join(' ')),
    f1: Math.max(...answers.map((wanted) => overlapF1(found, wanted))),
  };
}
