// The methods that know nothing of ranks.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from 'keplm/core';
import { scratchFolder } from 'keplm/testing';
import { callOnRanks, describeWithMpi, largestGap, MPIS } from './testing';

const rowsOf = (file) =>
  readFileSync(packagePath('datasets/sample', file), 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split('\t'));

describeWithMpi('the zoo on two ranks', () => {
  const folder = scratchFolder();
  const [store, encoder, corpus, labelled] = ['store', 'encoder', 'sky.txt', 'sky.jsonl'].map((name) =>
    join(folder, name),
  );
  const JOBS = {
    dkplm: { corpus, store },
    'k-adapter': { corpus, store, knowledge: 'factual' },
    luke: { corpus, store },
    erica: { corpus, store },
    // Its third stage clusters, and a last digit can move a span to another cluster.
    cofee: { corpus, store, steps: 2 },
    'entity-bert': { corpus },
    spe: { corpus, store },
    kgplm: { corpus, store },
    'k-bert': { task: 'classify', train: labelled, backbone: { kind: 'k-bert', store } },
  };
  const train = (count) =>
    callOnRanks(
      MPIS[0],
      count,
      Object.entries(JOBS).map(([method, own]) => {
        const sizes = { steps: 3, batchSize: 8 / count, batchTokens: 64, maxLength: 32, dropout: 0, lr: 2e-4 };
        const options = { ...sizes, ...own, encoder, out: join(folder, `${method} ${count}`) };
        return own.task ? ['finetune', options] : ['pretrain', { ...options, method }];
      }),
    );
  let alone, shared;

  beforeAll(() => {
    const names = new Map(rowsOf('entity2text.txt'));
    const facts = rowsOf('train.tsv').map(
      ([head, relation, tail]) => `${names.get(head)} ${relation} ${names.get(tail)}.`,
    );
    const texts = facts.map((fact, at) => `${fact} They say that ${facts[(7 * at + 1) % facts.length]}`);
    writeFileSync(corpus, texts.join('\n'));
    writeFileSync(labelled, texts.map((text, at) => JSON.stringify({ text, label: `${at % 2 === 0}` })).join('\n'));
    callOnRanks('', 1, [
      ['importGraph', { paths: ['sample'], store }],
      ['initEncoder', { out: encoder, corpus, store, layers: 2, hidden: 32 }],
    ]);
    [alone, shared] = [train(1), train(2)];
  });

  it.each(Object.keys(JOBS).map((name, at) => [name, at]))("gives one rank's weights: %s", (_, at) => {
    expect(shared[at]).toMatchObject({ ranks: 2, steps: alone[at].steps, examples: alone[at].examples });
    expect(largestGap(shared[at], alone[at])).toBeLessThan(1e-5);
  });
});
