import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from 'keplm/testing';

function generate(seed) {
  const args = [join(__dirname, 'generate-graph.mjs'), '--out', scratchFolder(), '--scale', '0.004', '--seed', seed];
  const { paths, hub } = JSON.parse(execFileSync(process.execPath, args));
  const rowsOf = (path) =>
    readFileSync(path, 'utf8')
      .trimEnd()
      .split('\n')
      .map((line) => line.split('\t'));
  return { hub, ...Object.fromEntries(Object.entries(paths).map(([name, path]) => [name, rowsOf(path)])) };
}

const { hub, train, valid, test, text, entityAliases } = generate('1');

it('has the counts of Wikidata5M, scaled, and a hub', () => {
  const entities = new Set(train.flatMap(([head, , tail]) => [head, tail]));
  expect([entities.size, text.length, entityAliases.length, train.length]).toEqual([18_378, 18_378, 18_378, 82_457]);
  expect(new Set(train.map(([, relation]) => relation)).size).toBe(822);
  expect(train.filter(([, , tail]) => tail === hub).length).toBeGreaterThan(entities.size / 4);
});

it('keeps held-out triples out of training', () => {
  const known = new Set(train.map(String));
  expect([...valid, ...test].filter((row) => known.has(String(row)))).toEqual([]);
});

it("lets the community of a test triple's tail be learnt from training", () => {
  const communityOf = new Map(text.map(([id, description]) => [id, / from (\w+)\./.exec(description)[1]]));
  const leadsTo = new Map(
    train.map(([head, relation, tail]) => [relation + communityOf.get(head), communityOf.get(tail)]),
  );
  const right = test.filter(
    ([head, relation, tail]) => leadsTo.get(relation + communityOf.get(head)) === communityOf.get(tail),
  );
  // There are ten communities, so guessing gets a tenth.
  expect(right.length / test.length).toBeGreaterThan(0.5);
});

it('follows from its seed', () => {
  expect(generate('1').test).toEqual(test);
  expect(generate('2').test).not.toEqual(test);
});
