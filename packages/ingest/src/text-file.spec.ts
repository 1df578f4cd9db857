import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { scratchFile, scratchFolder } from 'keplm/testing';
import { decompress, peek, storedBytes } from './byte-source';
import { TextFile, readLines } from './text-file';

/** `printf 'a\tr\tb\n' | bzip2` */
const BZIP2 = Buffer.from('QlpoOTFBWSZTWf/6vccAAAHBgAAwMAAQACAAMM0AwaGAXF3JFOFCQ//q9xw=', 'base64');

async function linesAt(path, options) {
  const lines = [];
  for await (const { text, line } of readLines(path, options)) lines[line - 1] = text;
  return lines;
}
const linesOf = (content, options) => linesAt(scratchFile('in.txt', content), options);

async function fromChunks(chunks) {
  const source = (async function* () {
    yield* chunks;
  })();
  return TextFile.from('in', await peek(source));
}

describe('readLines', () => {
  it.each([
    ['LF', 'a\n\nb\n'],
    ['no final newline', 'a\n\nb'],
    ['a byte-order mark and CRLF', '\ufeffa\r\n\r\nb\r\n'],
    ['bare carriage returns', 'a\r\rb\r'],
    ['gzip', gzipSync('a\n\nb\n')],
    ['gzip in two members', Buffer.concat([gzipSync('a\n'), gzipSync('\nb\n')])],
  ])('numbers every line of a file with %s', async (_, content) => {
    expect(await linesOf(content)).toEqual(['a', '', 'b']);
  });

  it('reads bzip2, in several streams too', async () => {
    expect(await linesOf(Buffer.concat([BZIP2, BZIP2]))).toEqual(['a\tr\tb', 'a\tr\tb']);
  });

  it('neither trims a line nor splits it at U+2028', async () => {
    expect(await linesOf(' a\u2028b\u0085 \n\u2028\n')).toEqual([' a\u2028b\u0085 ', '\u2028']);
  });

  it('has no lines for an empty file', async () => expect(await linesOf('')).toEqual([]));

  it('decodes GB18030 and UTF-16 when told, and otherwise says to', async () => {
    const gb = Buffer.from('610ad6d0cec40a', 'hex');
    const utf16 = Buffer.from('\ufeffa\r\n中文\r\n', 'utf16le');
    expect(await linesOf(gb, { encoding: 'gb18030' })).toEqual(['a', '中文']);
    expect(await linesOf(utf16, { encoding: 'utf-16le' })).toEqual(['a', '中文']);
    await expect(linesOf(gb)).rejects.toThrow(/in\.txt:2: this line is not UTF-8.*--encoding/);
    await expect(linesOf(utf16)).rejects.toThrow(/UTF-16.*--encoding/);
    await expect(linesOf(Buffer.of(0x81, 0x20), { encoding: 'gb18030' })).rejects.toThrow(/is not gb18030/);
    await expect(linesOf('a', { encoding: 'klingon' })).rejects.toMatchObject({ code: 'KG_USAGE' });
  });

  it.each([
    ['gzip', gzipSync('a\n'.repeat(100)).subarray(0, -9), /gzip data is damaged or cut short/],
    ['bzip2', BZIP2.subarray(0, -12), /bzip2 data is damaged or cut short/],
    ['zip', Buffer.from('PK\x03\x04rest'), /zip archive or a spreadsheet/],
  ])('explains a %s file that it cannot read', (_, content, message) =>
    expect(linesOf(content)).rejects.toThrow(message),
  );

  it('names a missing file, and a folder', async () => {
    await expect(linesAt('/no/such.txt')).rejects.toMatchObject({ code: 'KG_NOT_FOUND' });
    await expect(linesAt(scratchFolder())).rejects.toThrow(/this is a folder/);
  });

  it('refuses a small file that expands without end', async () => {
    const member = gzipSync(Buffer.alloc(2 ** 24, '\n'));
    const file = await TextFile.from(
      'in',
      await decompress(storedBytes(scratchFile('in', Buffer.concat(Array(20).fill(member)))), 'in'),
    );
    const drain = async () => {
      for await (const block of file.blocks()) void block;
    };
    await expect(drain()).rejects.toMatchObject({ code: 'KG_LIMIT' });
  });
});

describe('TextFile', () => {
  it('gives the same lines wherever the chunks are cut', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.string({ unit: fc.constantFrom('a', '\t', '中', '😀', '\u2028') })),
        fc.integer({ min: 1, max: 9 }),
        async (lines, size) => {
          // The start of a file is gathered into one chunk, so the cuts must come after it.
          const lead = 'x'.repeat(2 ** 16);
          const bytes = Buffer.from(lines.map((line) => `${line}\r\n`).join(''));
          const chunks = [Buffer.from(`${lead}\n`)];
          for (let at = 0; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
          const file = await fromChunks(chunks);
          const read = [];
          for await (const block of file.blocks()) read.push(...file.linesOf(block));
          expect(read).toEqual([lead, ...lines]);
        },
      ),
      { seed: 1, numRuns: 50 },
    ));

  it('refuses an endless line without waiting for its end', async () => {
    const chunk = Buffer.alloc(2 ** 20, 'a');
    const file = await fromChunks(
      (function* () {
        yield Buffer.from('first\n');
        for (;;) yield chunk;
      })(),
    );
    const drain = async () => {
      for await (const block of file.blocks()) Array.from(file.linesOf(block));
    };
    await expect(drain()).rejects.toThrow(/in:2: this line is longer than 64 MB/);
  });
});
