// A flat Python dict, read without evaluating anything. It also takes JSON, and curly quotes for straight ones.
import { BadRow, excerpt } from 'keplm/ingest';

export type PythonValue = string | number | number[] | undefined;

const KEY = /['"‘’“”](\w+)['"‘’“”]\s*:/y;
const NUMBER = /-?\d+(\.\d+)?/y;
/** The text may hold curly quotes of its own, so one closes a string only before the next key or the line's end. */
const CURLY_END = /[‘’“”](?=\s*(,\s*['"‘’“”]\w+['"‘’“”]\s*:|(,\s*)?\}\s*$))/g;
const ESCAPE = /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U000[\da-fA-F]{5}|U0010[\da-fA-F]{4}|[0-7]{1,3}|.)/g;
const ESCAPED: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

const unescape = (text: string): string =>
  text.replace(ESCAPE, (whole, code: string) => {
    if (/^[0-7]/.test(code)) return String.fromCodePoint(parseInt(code, 8));
    if (code.length > 1) return String.fromCodePoint(parseInt(code.slice(1), 16));
    return ESCAPED[code] ?? (`\\'"/`.includes(code) ? code : whole);
  });

class Reader {
  private at = 0;

  constructor(private readonly line: string) {}

  /** Passes over blanks, and then over the sticky `pattern` if that comes next. */
  take(pattern: RegExp): RegExpExecArray | null {
    while (/\s/.test(this.line.charAt(this.at))) this.at++;
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.line);
    if (match) this.at = pattern.lastIndex;
    return match;
  }

  fail(expected: string): never {
    const found = this.at < this.line.length ? excerpt(this.line.slice(this.at)) : 'the end of the line';
    throw new BadRow(
      `expected ${expected} at column ${this.at + 1}, found ${found}`,
      "Write a dict of plain values, such as {'text': '[ENT]a[ENT]', 'relation_id': [1], 'replced_entity_id': [2]}",
    );
  }

  /** Items with commas between them, and perhaps one after, up to `close`. */
  items<Item>(close: RegExp, read: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.take(close)) {
      items.push(read());
      if (this.take(/,/y)) continue;
      return this.take(close) ? items : this.fail('a comma or a closing bracket');
    }
    return items;
  }

  value(): PythonValue {
    if (this.take(/None|True|False|null|true|false/y)) return undefined;
    if (this.take(/\[/y)) return this.items(/\]/y, () => this.number('a number'));
    const quote = this.take(/u?(['"‘’“”])/y)?.[1];
    return quote ? this.string(quote) : this.number('a string, a number or a list');
  }

  private number(expected: string): number {
    return Number((this.take(NUMBER) ?? this.fail(expected))[0]);
  }

  private string(quote: string): string {
    const { line, at: start } = this;
    if (quote === "'" || quote === '"') {
      while (this.at < line.length && line[this.at] !== quote) this.at += line[this.at] === '\\' ? 2 : 1;
    } else {
      CURLY_END.lastIndex = start;
      this.at = CURLY_END.exec(line)?.index ?? line.length;
    }
    if (this.at >= line.length) this.fail('a closing quote');
    return unescape(line.slice(start, this.at++));
  }
}

export function parsePythonDict(line: string): Map<string, PythonValue> {
  const reader = new Reader(line);
  if (!reader.take(/\{/y)) reader.fail('{');
  const entries = reader.items(/\}/y, (): [string, PythonValue] => [
    (reader.take(KEY) ?? reader.fail('a quoted key'))[1],
    reader.value(),
  ]);
  if (!reader.take(/$/y)) reader.fail('the end of the line');
  return new Map(entries);
}

/** As Python's `repr`, but always in single quotes, and with whatever any reader takes for a line's end escaped. */
export const pythonString = (text: string): string =>
  `'${text.replace(/[\\']/g, '\\$&').replace(/[\p{Cc}\p{Cs}\u2028\u2029]/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)}'`;
