// npm run demo: the whole flow on WordNet's foods, through the command line.
import { spawnSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import keplm from 'keplm';

const MINI_LM = 'sentence-transformers/all-MiniLM-L6-v2';
const KEPLER_MINUTES = 2;
const QUERY_SPACING = 20;
const PATHS = ['store', 'complex', 'new-encoder', 'untrained', 'kepler', 'queries.tsv', 'report.html'].map(
  (name) => `demo-output/${name}`,
);
const [store, complex, newEncoder, untrained, kepler, queries, report] = PATHS;

const say = (text) => console.log(`\n# ${text}`);

/** Prints a command and runs it. Returns what it printed, if that is captured and not shown. */
function kg(line, { capture = false } = {}) {
  console.log(`$ kg ${line}`);
  const stdio = ['ignore', capture ? 'pipe' : 'inherit', 'inherit'];
  const { status, stdout } = spawnSync(process.execPath, ['dist/kg.js', ...line.split(' ')], {
    stdio,
    encoding: 'utf8',
  });
  if (status !== 0) process.exit(status ?? 1);
  return stdout;
}

async function startingEncoder() {
  const reporter = { message: console.log, task: () => ({ update() {}, finish() {} }) };
  try {
    await keplm.embedTexts({ encoder: MINI_LM, texts: [], reporter });
    return MINI_LM;
  } catch (error) {
    if (error.code !== 'KG_NETWORK' && error.code !== 'KG_NOT_FOUND') throw error;
    say(
      `${error.problem}.\n# The hub cannot be reached, so a small new encoder stands in. It knows no English, and will score lower.`,
    );
    kg(`init-encoder --store ${store} --out ${newEncoder}`);
    return newEncoder;
  }
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
for (const path of PATHS) rmSync(path, { recursive: true, force: true });

say(
  "Import WordNet's foods (noun.food). Of each pair of inverse links only one is kept, so no split can leak an answer.",
);
kg(`import wordnet --part noun.food --store ${store}`);
kg(`split --store ${store} --valid 150 --test 150`);
kg(`query stats --store ${store}`);

say('The long tail: entities with the fewest neighbours, about which the links alone say little.');
kg(`query long-tail --store ${store} --limit 8`);

say('Train ComplEx, which learns from the links alone.');
kg(`train complex --store ${store} --out ${complex} --dim 128 --max-minutes 0.15 --validate-every 10`);

say('KEPLER reads the descriptions. First its starting encoder with no training, then the real run.');
const encoder = await startingEncoder();
kg(`pretrain kepler --encoder ${encoder} --store ${store} --out ${untrained} --steps 0`);
kg(`pretrain kepler --encoder ${encoder} --store ${store} --out ${kepler} --max-minutes ${KEPLER_MINUTES}`);

say('Rank the test links, both ways, among all entities.');
const runs = { ComplEx: complex, 'Starting encoder': untrained, KEPLER: kepler };
const scores = Object.entries(runs).map(([name, run]) => [
  name,
  JSON.parse(kg(`eval ${run} --json`, { capture: true })),
]);
console.log(`\n${'Test links'.padEnd(18)}    MRR  Hits@1 Hits@10`);
for (const [name, { mrr, hits1, hits10 }] of scores) {
  console.log(name.padEnd(17) + [mrr, hits1, hits10].map((value) => value.toFixed(3).padStart(8)).join(''));
}

say(`Ask KEPLER about every ${QUERY_SPACING}th held-out "is a kind of" link.`);
const lines = kg(`export triples --store ${store} --split test --format jsonl`, { capture: true }).trim().split('\n');
const facts = lines
  .map((line) => JSON.parse(line))
  .filter(({ relation }) => relation === 'hypernym')
  .filter((_, at) => (at + 1) % QUERY_SPACING === 0);
writeFileSync(queries, facts.map(({ head, relation }) => `${head}\t${relation}\t?\n`).join(''));
const answers = JSON.parse(kg(`predict ${kepler} --queries ${queries} --top 3 --json`, { capture: true }));
const wordOf = (id) => id.replace(/\.n\.\d+$/, '').replaceAll('_', ' ');
facts.forEach(({ head, tail }, at) => {
  const guesses = answers[at].candidates.map(({ name }) => name).join(', ');
  console.log(`  ${wordOf(head)} is a kind of: ${guesses}  (WordNet: ${wordOf(tail)})`);
});

say('Draw the store and the three runs on one page.');
kg(`report ${store} ${Object.values(runs).join(' ')} --out ${report}`);

say(
  `Done in ${Math.round(process.uptime())} s. ${kepler}/encoder is a Hugging Face folder. Open ${report} in a browser.\n` +
    `# To explore: node dist/kg.js serve --store ${store} ${complex} ${kepler}`,
);
