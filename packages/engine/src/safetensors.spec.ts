import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { scratchFolder } from 'keplm/testing';
import { SafetensorsFile, writeAtomically, writeSafetensors } from './index';

const folder = scratchFolder();
const path = join(folder, 'tensors.safetensors');

it('reads back what it wrote', async () => {
  const property = fc.asyncProperty(
    fc.float32Array(),
    fc.int32Array(),
    fc.string({ unit: 'grapheme' }),
    async (reals, whole, note) => {
      const tensors = Object.entries({ reals, whole }).map(([name, data]) => [name, { data, shape: [data.length] }]);
      await writeSafetensors(path, tensors, { note });
      const read = await SafetensorsFile.use(path, async (file) => [
        await file.read('reals', Float32Array),
        await file.read('whole', Int32Array),
        file.metadata.note,
      ]);
      expect(read).toEqual([reals, whole, note]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

it('names a file that is cut off anywhere', async () => {
  await writeSafetensors(path, [['x', { data: new Float32Array(8), shape: [8] }]]);
  for (let size = readFileSync(path).length - 1; size >= 0; size -= 7) {
    truncateSync(path, size);
    await expect(SafetensorsFile.use(path, async () => 0)).rejects.toMatchObject({ code: 'KG_BAD_INPUT' });
  }
});

it('keeps the earlier file when writing a new one fails', async () => {
  writeFileSync(path, 'earlier');
  function* failing() {
    yield 'later';
    throw new Error('disk full');
  }
  await expect(writeAtomically(path, failing())).rejects.toThrow('disk full');
  expect([readFileSync(path, 'utf8'), readdirSync(folder)]).toEqual(['earlier', ['tensors.safetensors']]);
});
