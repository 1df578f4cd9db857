// A window as the encoder reads it: alone for relation discrimination, or after a question for entity discrimination.
import type { Random, TextSpan } from 'keplm/core';
import { piecesIn, type Framer, type SplitText } from 'keplm/tasks';
import { tailContest, type Cast, type Contest } from './contests';
import { pairKey, type EricaWindow } from './examples';

export interface Passage extends Cast {
  ids: number[];
  /** The tokens of each entity's mentions. */
  mentions: TextSpan[][];
  /** The question's tokens, and what it asks. */
  question?: TextSpan & { contest: Contest };
}

export interface SplitWindow {
  window: EricaWindow;
  text: SplitText;
}

const LONGEST_QUESTION = 32;

/** What lies within the first `room` pieces. Entities are numbered afresh, and `firsts` has the words of each. */
function castWithin({ window, text }: SplitWindow, room: number): Cast & { mentions: TextSpan[][]; firsts: string[] } {
  const places = new Map<number, number>();
  const [mentions, firsts]: [TextSpan[][], string[]] = [[], []];
  for (const mention of window.mentions) {
    const span = piecesIn(text.pieces, mention);
    // Not even one nested in it is kept, so that more room only ever adds entities after these.
    if (span.end > room) break;
    if (span.end === span.start) continue;
    if (!places.has(mention.entity)) {
      places.set(mention.entity, mentions.push([]) - 1);
      firsts.push(window.text.slice(mention.start, mention.end));
    }
    mentions[places.get(mention.entity)!].push(span);
  }
  const moved = (ends: number[]): number[][] =>
    ends.every((end) => places.has(end)) ? [ends.map((end) => places.get(end)!)] : [];
  const facts = window.relations.flatMap(({ head, relation, tail }) =>
    moved([head, tail]).map(([head, tail]) => ({ head, relation, tail })),
  );
  const withheld = (window.withheld ?? []).flatMap((key) => moved(key.split(' ').map(Number)));
  return { entities: places.size, facts, withheld: new Set(withheld.map(([a, b]) => pairKey(a, b))), mentions, firsts };
}

export class PassageMaker {
  constructor(
    private readonly framer: Framer,
    private readonly nameOf: (relation: string) => string,
  ) {}

  async split(windows: readonly EricaWindow[]): Promise<SplitWindow[]> {
    const texts = await this.framer.split(windows.map(({ text }) => text));
    return windows.map((window, at) => ({ window, text: texts[at] }));
  }

  /** `[CLS] text [SEP]` */
  plain(split: SplitWindow): Passage {
    return this.framed(split, [], this.framer.room(1));
  }

  /** `[CLS] relation head [SEP] text [SEP]`, about one of the window's facts. Absent where no tail has a rival. */
  async asking(split: SplitWindow, random: Random): Promise<Passage | undefined> {
    const room = this.framer.room(2);
    const longest = Math.min(LONGEST_QUESTION, Math.floor(room / 2));
    // The fact must outlast the cut however long its question proves. Those entities keep their numbers in the passage.
    const cast = castWithin(split, room - longest);
    const fact = random.shuffle(cast.facts).find((fact) => tailContest(cast, fact).rivals.length > 0);
    if (!fact) return undefined;
    const [{ text, pieces }] = await this.framer.split([`${this.nameOf(fact.relation)} ${cast.firsts[fact.head]}`]);
    const query = { text, pieces: pieces.slice(0, longest) };
    const { starts, ...passage } = this.framed(split, [query], room - query.pieces.length);
    const question = { start: starts[0], end: starts[0] + query.pieces.length, contest: tailContest(passage, fact) };
    return { ...passage, question };
  }

  private framed(split: SplitWindow, lead: SplitText[], room: number): Passage & { starts: number[] } {
    const { frame, firsts } = this.framer.join([...lead, { ...split.text, pieces: split.text.pieces.slice(0, room) }]);
    const { entities, facts, withheld, mentions } = castWithin(split, room);
    const shifted = mentions.map((spans) => spans.map((span) => shiftedBy(span, firsts.at(-1)!)));
    // The frame's segments are left out: the paper has one throughout.
    return { ids: frame.ids, entities, facts, withheld, mentions: shifted, starts: firsts };
  }
}

export const shiftedBy = ({ start, end }: TextSpan, offset: number): TextSpan => ({
  start: start + offset,
  end: end + offset,
});
