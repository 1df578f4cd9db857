import { labelSetMetrics, type F1 } from './labels';

/** Words from `start` up to `end`, which is not included. */
export interface TaggedSpan {
  type: string;
  start: number;
  end: number;
}

/** The entities in BIO or BIOES tags, as conlleval and seqeval read them: an I or E that continues nothing begins one. */
export function taggedSpans(tags: readonly string[]): TaggedSpan[] {
  const spans: TaggedSpan[] = [];
  let open: TaggedSpan | undefined;
  tags.forEach((tag, at) => {
    const [prefix, type] = [tag[0], tag.slice(2)];
    if (prefix === 'O') open = undefined;
    else if (open?.type === type && 'IE'.includes(prefix)) open.end = at + 1;
    else spans.push((open = { type, start: at, end: at + 1 }));
    if ('ES'.includes(prefix)) open = undefined;
  });
  return spans;
}

/** Micro F1 over each sentence's spans. Both ends and the type must be right. */
export function spanMetrics(gold: readonly TaggedSpan[][], predicted: readonly TaggedSpan[][]): F1 {
  const keys = (spans: TaggedSpan[]): string[] => spans.map(({ type, start, end }) => `${start} ${end} ${type}`);
  const { f1, precision, recall } = labelSetMetrics(gold.map(keys), predicted.map(keys));
  return { f1, precision, recall };
}
