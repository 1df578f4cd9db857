import type { TextSpan } from 'keplm/core';
import { answerScores } from 'keplm/evaluation';
import { readQuestions, type Question } from '../files/questions';
import { piecesIn, type Framer, type SplitText } from '../framer';
import { linearHead } from '../heads/linear-head';
import { pickLoss } from '../heads/losses';
import type { Item, Scored, TaskKind } from '../task';

/** Row 0 is the first token, which stands for "not here", and row `n` is the window's piece `n - 1`. */
interface PassageWindow {
  passage: number;
  /** Where each piece starts and ends in the passage. */
  offsets: Int32Array;
  /** The rows of the answer's first and last piece. */
  answer: [number, number];
}

interface FoundAnswer extends Partial<TextSpan> {
  prediction: string;
  /** The log-odds against "not here". */
  score: number;
  passage?: number;
}

const MAX_ANSWER_PIECES = 50;

function windowItems(
  framer: Framer,
  query: SplitText,
  text: SplitText,
  passage: number,
  span?: TextSpan,
): Item<PassageWindow>[] {
  const wanted = span && piecesIn(text.pieces, span);
  return framer.windows(text, query).map(({ frame, window: { start, end }, shift }) => {
    const pieces = text.pieces.slice(start, end);
    const read = [0, ...pieces.map((_, at) => start + at + shift)];
    const holds = wanted && start <= wanted.start && wanted.start < wanted.end && wanted.end <= end;
    const answer: [number, number] = holds ? [wanted.start - start + 1, wanted.end - start] : [0, 0];
    const offsets = Int32Array.from(pieces.flatMap((piece) => [piece.start, piece.end]));
    return { frames: [{ ...frame, read }], rows: read.length, data: { passage, offsets, answer } };
  });
}

/** A softmax fixes a window's logits only up to a constant, so windows compare by their lead over "not here". */
function bestAnswer({ example, items }: Scored<Question, PassageWindow>, unanswerable = false): FoundAnswer {
  let best: Required<Omit<FoundAnswer, 'prediction'>> | undefined;
  for (const {
    data: { passage, offsets },
    outputs,
  } of items) {
    const rows = outputs.length / 2;
    for (let first = 1; first < rows; first++) {
      for (let last = first; last < Math.min(rows, first + MAX_ANSWER_PIECES); last++) {
        const score = outputs[2 * first] + outputs[2 * last + 1] - outputs[0] - outputs[1];
        if (!best || score > best.score)
          best = { score, passage, start: offsets[2 * first - 2], end: offsets[2 * last - 1] };
      }
    }
  }
  if (!best || (unanswerable && best.score < 0)) return { prediction: '', score: best?.score ?? 0 };
  const stretch = example.passages[best.passage].slice(best.start, best.end);
  const [prediction, start] = [stretch.trim(), best.end - stretch.trimStart().length];
  return { prediction, ...best, start, end: start + prediction.length };
}

/** Start and end logits over each window of each passage (Devlin et al., 2019). */
export const qa: TaskKind<Question, PassageWindow> = {
  defaults: { batchSize: 16, maxLength: 384 },
  takes: [],
  read: readQuestions,
  survey: (examples) => ({ unanswerable: examples.some(({ answers }) => answers!.length === 0) }),
  create(parts) {
    const { framer, settings } = parts;
    return {
      head: linearHead(parts, { outputs: 2, loss: pickLoss(2, ({ answer }: PassageWindow) => answer) }),
      metric: 'f1',
      async items(examples) {
        const texts = await framer.split(examples.flatMap(({ question, passages }) => [question, ...passages]));
        let taken = 0;
        return examples.map(({ passages, spans }) => {
          const [query, ...split] = texts.slice(taken, (taken += 1 + passages.length));
          return split.flatMap((text, passage) => windowItems(framer, query, text, passage, spans?.[passage]));
        });
      },
      decide: (scored) => scored.map((each) => ({ ...bestAnswer(each, settings.unanswerable) })),
      measure(scored) {
        const totals = { f1: 0, exactMatch: 0 };
        for (const each of scored) {
          const { question, answers } = each.example;
          const language = /\p{Script=Han}/u.test(question) ? 'zh' : 'en';
          const { f1, exactMatch } = answerScores(
            bestAnswer(each, settings.unanswerable).prediction,
            answers!,
            language,
          );
          totals.f1 += f1;
          totals.exactMatch += exactMatch;
        }
        return { f1: totals.f1 / scored.length, exactMatch: totals.exactMatch / scored.length };
      },
    };
  },
};
