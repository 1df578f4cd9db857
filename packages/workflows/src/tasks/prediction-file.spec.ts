import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from 'keplm/testing';
import { writePredictions } from './prediction-file';

it.each([
  ['csv', "'=1+1\na;'@b\n-1.5\n"],
  ['tsv', "'=1+1\na;'@b\n-1.5\n"],
  ['txt', '=1+1\na;@b\n-1.5\n'],
])(
  'keeps a bare prediction from running as a formula wherever a spreadsheet would open it: %s',
  async (ending, text) => {
    const file = join(scratchFolder(), `out.${ending}`);
    await writePredictions(
      ['=1+1', 'a;@b', -1.5].map((prediction) => ({ prediction })),
      file,
    );
    expect(readFileSync(file, 'utf8')).toBe(text);
  },
);
