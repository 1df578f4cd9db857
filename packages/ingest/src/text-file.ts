import { isUtf8 } from 'node:buffer';
import { InputError, KgError } from 'keplm/core';
import { BadRow, type BadRowHandler, stopAtBadRow } from './bad-row';
import { type Bytes, STANDARD_INPUT, decompress, peek, storedBytes } from './byte-source';
import { MAX_LINE_BYTES, tooLong } from './limits';

export const LF = 0x0a;
export const CR = 0x0d;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');
const SAMPLE_LINES = 200;

const NAME_THE_ENCODING = 'Save the file as UTF-8, or name its encoding with --encoding, such as gb18030 or utf-16le';
export const NOT_UTF8 = new BadRow('this line is not UTF-8', NAME_THE_ENCODING);

export interface TextOptions {
  /** A WHATWG label, such as `gb18030` or `utf-16le`. UTF-8 by default. */
  encoding?: string;
  onBadRow?: BadRowHandler;
}

function strictDecoder(encoding: string): TextDecoder {
  try {
    return new TextDecoder(encoding, { fatal: true });
  } catch (cause) {
    const remedy = 'Use a name such as utf-8, utf-16le, utf-16be, gb18030 or windows-1252';
    throw new KgError('KG_USAGE', `There is no encoding called "${encoding}"`, remedy, { cause });
  }
}

async function* toUtf8(chunks: AsyncIterable<Buffer>, decoder: TextDecoder, file: string): AsyncGenerator<Buffer> {
  const decode = (chunk?: Buffer): Buffer => {
    try {
      return Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
    } catch (cause) {
      throw new InputError({ file }, `this file is not ${decoder.encoding}`, 'Check --encoding', { cause });
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  yield decode();
}

/** A UTF-8 text, to be read once, that knows which line its reader has reached. */
export class TextFile {
  /** The number of the line last read. A reader of `blocks()` advances it itself. */
  line = 0;
  /** The first lines, for recognising the format. The last may be cut short. */
  readonly sample: string[];
  private readonly start: number;
  /** Spreadsheets on a Mac can end lines with a bare carriage return. */
  private readonly endsLinesWithCr: boolean;

  private constructor(
    readonly name: string,
    private readonly bytes: Bytes,
    private readonly onBadRow: BadRowHandler,
  ) {
    const { head } = bytes;
    this.start = head.subarray(0, BYTE_ORDER_MARK.length).equals(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.length : 0;
    this.endsLinesWithCr = head.includes(CR) && !head.includes(LF);
    this.sample = head.toString('utf8', this.start).split(this.endsLinesWithCr ? '\r' : /\r?\n/, SAMPLE_LINES);
  }

  static async from(name: string, bytes: Bytes, options: TextOptions = {}): Promise<TextFile> {
    const { encoding = 'utf-8', onBadRow = stopAtBadRow } = options;
    try {
      const decoder = strictDecoder(encoding);
      if (decoder.encoding !== 'utf-8') {
        return new TextFile(name, await peek(toUtf8(bytes.chunks, decoder, name)), onBadRow);
      }
      // UTF-16 holds stretches that pass for UTF-8, so it must not be left to the check of each line.
      if (/^(fffe|feff|00..00|..00..00)/.test(bytes.head.toString('hex', 0, 4))) {
        throw new InputError({ file: name, line: 1 }, 'this file is UTF-16 or binary, not UTF-8', NAME_THE_ENCODING);
      }
      return new TextFile(name, bytes, onBadRow);
    } catch (error) {
      await bytes.close();
      throw error;
    }
  }

  close(): Promise<void> {
    return this.bytes.close();
  }

  /** Reports the current line as bad. Throws unless the caller has asked to skip such rows. */
  reject({ problem, remedy }: BadRow, row: Buffer | string): void {
    this.onBadRow({ at: { file: this.name, line: this.line || undefined }, problem, remedy, row: Buffer.from(row) });
  }

  /** Runs `parse`, and rejects the current row if that throws a `BadRow`. `show` gives the row as it was written. */
  attempt<Row>(row: Row, parse: (row: Row) => void, show: (row: Row) => string = String): void {
    try {
      parse(row);
    } catch (error) {
      if (!(error instanceof BadRow)) throw error;
      this.reject(error, show(row));
    }
  }

  /** The bytes after any byte-order mark, cut anywhere. They are not yet checked to be UTF-8. */
  async *chunks(): AsyncGenerator<Buffer> {
    let skip = this.start;
    for await (const whole of this.bytes.chunks) {
      const chunk = whole.subarray(skip);
      skip = 0;
      if (this.endsLinesWithCr) chunk.forEach((byte, at) => byte === CR && (chunk[at] = LF));
      yield chunk;
    }
  }

  /** Runs of whole lines, each ending with a line feed. They are not yet checked to be UTF-8. */
  async *blocks(maxLineBytes = MAX_LINE_BYTES): AsyncGenerator<Buffer> {
    let pending: Buffer[] = [];
    let pendingBytes = 0;
    for await (const chunk of this.chunks()) {
      const end = chunk.lastIndexOf(LF) + 1;
      if (pendingBytes + (end > 0 ? chunk.indexOf(LF) : chunk.length) > maxLineBytes) {
        throw tooLong({ file: this.name, line: this.line + 1 }, 'line', 'Put one record on each line', maxLineBytes);
      }
      if (end > 0) {
        yield Buffer.concat([...pending, chunk.subarray(0, end)]);
        pending = [];
        pendingBytes = 0;
      }
      pending.push(chunk.subarray(end));
      pendingBytes += chunk.length - end;
    }
    if (pendingBytes > 0) yield Buffer.concat([...pending, Buffer.of(LF)]);
  }

  /** The lines of a block, without their ends. Each is its own string, so that keeping one does not keep the block. */
  *linesOf(block: Buffer): Generator<string> {
    const valid = isUtf8(block);
    for (let start = 0; start < block.length;) {
      const feed = block.indexOf(LF, start);
      const end = feed > start && block[feed - 1] === CR ? feed - 1 : feed;
      this.line++;
      if (valid || isUtf8(block.subarray(start, end))) yield block.toString('utf8', start, end);
      else this.reject(NOT_UTF8, block.subarray(start, end));
      start = feed + 1;
    }
  }

  /** Blocks for a parser whose records span lines. No line can be skipped there, so one that is not UTF-8 stops it. */
  async *checkedBlocks(maxLineBytes?: number): AsyncGenerator<Buffer> {
    let line = 0;
    for await (const block of this.blocks(maxLineBytes)) {
      const valid = isUtf8(block);
      for (let start = 0; start < block.length;) {
        const end = block.indexOf(LF, start) + 1;
        line++;
        if (!valid && !isUtf8(block.subarray(start, end))) {
          throw new InputError({ file: this.name, line }, NOT_UTF8.problem, NOT_UTF8.remedy);
        }
        start = end;
      }
      yield block;
      this.line = line;
    }
  }
}

export const displayName = (path: string): string => (path === STANDARD_INPUT ? 'standard input' : path);

/** `onBytes` is told of each stretch that is read, as stored, so that progress can be shown against the file's size. */
export async function openTextFile(
  path: string,
  options?: TextOptions & { onBytes?: (count: number) => void },
): Promise<TextFile> {
  const name = displayName(path);
  return TextFile.from(name, await decompress(storedBytes(path, options?.onBytes), name), options);
}

export interface Line {
  text: string;
  /** Counted from 1. */
  line: number;
}

/**
 * Every line of a file, or of standard input for `-`, blank ones too. Undoes gzip and bzip2, drops a byte-order mark
 * and line ends, and never splits at U+2028. Text that is not UTF-8 (or `encoding`) is an error that names the line.
 */
export async function* readLines(path: string, { encoding }: { encoding?: string } = {}): AsyncGenerator<Line> {
  const file = await openTextFile(path, { encoding });
  for await (const block of file.blocks()) for (const text of file.linesOf(block)) yield { text, line: file.line };
}
