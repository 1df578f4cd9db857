import { scratchFile } from 'keplm/testing';
import { readExamples, taskKindOf } from '../kinds';

const read = (task, name, content) =>
  readExamples(taskKindOf({ task }), scratchFile(name, content), { layout: {}, settings: {}, labelled: true });

it('orders choices by their names, wherever their columns stand', async () =>
  expect(await read('choice', 'c.csv', 'label,answer1,answer0,question\n0.0,no,yes,Is it?\n')).toMatchObject([
    { choices: ['yes', 'no'], answer: 0 },
  ]));

it.each([
  ['t.conll', 'Ann\tB-PER \nran\tO \n \n'],
  ['t.csv', 'tokens,tags\nAnn ran,B-PER O\n'],
])('reads one tagged sentence from %s', async (name, content) =>
  expect(await read('tag', name, content)).toMatchObject([{ words: ['Ann', 'ran'], tags: ['B-PER', 'O'] }]),
);
