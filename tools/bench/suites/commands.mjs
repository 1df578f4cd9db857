// Each command and its library call, on a small input and on one ten times larger. --full makes both ten times larger again.
// Models are tiny and train for one step, so what shows is everything but the arithmetic of training.
// KG_BENCH_COMMANDS names a subset by the starts of the rows' names, such as "query,pretrain mlm".
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { writeInputs } from '../command-inputs.mjs';
import { callInNewProcess, kg, measure } from '../measure.mjs';

const SCALE = 0.0002;
const THREAD = { threads: 1 };
const STEP = { ...THREAD, steps: 1 };
/** A fixed number of queries: all of them against all candidates would be a hundred times the work. */
const RANKING = { ...THREAD, sample: 200 };

/** A flag whose value is a list is repeated, and one that is true stands alone. */
const argumentsOf = (flags) =>
  Object.entries(flags).flatMap(([name, values]) => {
    const flag = `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
    return values === true ? [flag] : [values].flat().flatMap((value) => [flag, String(value)]);
  });

/** The command is `words`, then the values of `operands`, then `flags`. The call takes `operands` and `flags`. */
const job = (words, call, flags, operands = {}) => ({
  args: [...words.split(' '), ...Object.values(operands).flat(), ...argumentsOf(flags)],
  call,
  options: { ...operands, ...flags },
});

/** By name, a function that gives the job which writes to `out`. `made(name)` is what another job has written. */
function jobsOn({ graphFiles, hub, entity, corpus, names, labelled, lama }, made) {
  const store = () => ({ store: made('import') });
  const encoder = () => ({ encoder: made('init-encoder') });
  const linked = () => ({ corpus, ...store() });
  const relation = 'instance of';
  const query = (name, call, flags, operands) => ({
    [`query ${name}`]: () => job(`query ${name}`, call, { ...store(), ...flags }, operands),
  });
  const pretrain = (method, inputs, flags) => ({
    [`pretrain ${method}`]: (out) =>
      job('pretrain', 'pretrain', { ...encoder(), ...inputs(), ...flags, ...STEP, out }, { method }),
  });
  const useLinks = (kind, maker) => ({
    [`eval ${kind}`]: () => job('eval', 'evaluateRun', RANKING, { run: made(maker) }),
    [`predict ${kind}`]() {
      const [parts, run] = [{ head: entity, relation }, made(maker)];
      const options = { run, queries: [parts], ...THREAD };
      return { ...job('predict', 'predictLinks', { ...parts, ...THREAD }, { run }), options };
    },
  });
  const task = (command, out, flags) =>
    job(command, command, { ...encoder(), train: labelled, ...STEP, ...flags, out }, { task: 'classify' });
  const useTask = (command, call) => job(command, call, { data: labelled, ...THREAD }, { run: made('finetune') });

  return {
    datasets: () => job('datasets', 'listDatasets', {}),
    import: (out) => job('import', 'importGraph', { store: out }, { paths: [graphFiles] }),
    ...query('stats', 'graphStats'),
    ...query('relations', 'listRelations'),
    ...query('entity', 'describeEntity', {}, { entity }),
    ...query('neighbors', 'listNeighbors', {}, { entity: hub }),
    ...query('triples', 'findTriples', { relation }),
    ...query('search', 'searchEntities', {}, { text: entity.slice(3) }),
    ...query('neighbor-count', 'countNeighbors', { hops: 2 }, { entities: [entity] }),
    ...query('long-tail', 'longTail', { percentile: 10 }),
    audit: () => job('audit', 'auditGraph', store()),
    split(out) {
      cpSync(made('import'), out, { recursive: true });
      return job('split', 'splitGraph', { store: out, replace: true });
    },
    'export triples': (out) => job('export triples', 'exportTriples', { ...store(), out: `${out}.tsv` }),
    'export neo4j': (out) => job('export neo4j', 'exportNeo4j', { ...store(), out }),
    report: (out) => job('report', 'writeReport', { ...THREAD, out: `${out}.html` }, { paths: [made('import')] }),
    link: (out) => job('link', 'linkCorpus', { ...store(), out: `${out}.jsonl` }, { corpus }),
    words: () => job('words', 'findWords', {}, { corpus }),
    train: (out) => job('train', 'trainEmbeddings', { ...store(), dim: 8, ...STEP, out }, { model: 'complex' }),
    ...useLinks('embeddings', 'train'),
    'export embeddings': (out) =>
      job('export embeddings', 'exportEmbeddings', { out: `${out}.npy` }, { run: made('train') }),
    'init-encoder': (out) =>
      job('init-encoder', 'initEncoder', { corpus, layers: 1, hidden: 16, vocabulary: 2000, out }),
    embed: () => job('embed', 'embedTexts', { ...encoder(), texts: corpus, ...THREAD }),
    'export onnx': (out) => job('export onnx', 'exportOnnx', { ...encoder(), out: `${out}.onnx` }),
    extract: (out) => job('extract', 'extractFacts', { ...encoder(), ...THREAD, out: `${out}.jsonl` }, { corpus }),
    ...pretrain('mlm', () => ({ corpus })),
    probe: () => job('probe', 'probeEncoder', { encoder: made('pretrain mlm'), data: lama, ...THREAD }),
    ...pretrain('kepler', store),
    ...pretrain('contrastive', store),
    ...useLinks('text', 'pretrain contrastive'),
    ...pretrain('kg-bert', store),
    ...pretrain('dkplm', linked),
    'pretrain dkplm-files': (out) =>
      job('pretrain dkplm-files', 'writeDkplmFiles', { ...encoder(), ...linked(), ...THREAD, out }),
    ...pretrain('k-adapter', linked, { knowledge: ['factual'] }),
    ...pretrain('luke', linked),
    ...pretrain('erica', linked),
    ...pretrain('cofee', linked, { gazetteer: [`NAME=${names}`] }),
    ...pretrain('entity-bert', () => ({ corpus })),
    ...pretrain('spe', () => ({ corpus })),
    ...pretrain('kgplm', linked),
    finetune: (out) => task('finetune', out),
    'eval task': () => useTask('eval', 'evaluateTask'),
    'predict task': () => useTask('predict', 'predictTask'),
    compare: (out) => task('compare', out, { ...store(), seeds: 2 }),
  };
}

/** The jobs on inputs of one size. A job that another needs is run for it, unless it has already been timed. */
export function workbench(folder, scale) {
  const times = new Map();
  const jobs = jobsOn(writeInputs(folder, scale), (name) => command(name).out);
  const outOf = (name, way) => join(folder, `${name} ${way}`.replaceAll(' ', '-'));
  function command(name) {
    const out = outOf(name, 'command');
    if (!times.has(name)) times.set(name, kg(...jobs[name](out).args));
    return { ...times.get(name), out };
  }
  function call(name) {
    const { call, options } = jobs[name](outOf(name, 'call'));
    return callInNewProcess(call, options);
  }
  return { jobs, command, call };
}

const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);
const seconds = ({ processorSeconds }) => processorSeconds.toFixed(2);
const megabytes = (measured) => Math.round(measured.megabytes);

/** Prints a table of its own, a row at a time. */
export default function run({ scratch, full }) {
  const scale = full ? 10 * SCALE : SCALE;
  const [small, large] = [workbench(join(scratch, 'small'), scale), workbench(join(scratch, 'large'), 10 * scale)];
  const starts = (process.env.KG_BENCH_COMMANDS ?? '').split(',');
  const names = Object.keys(small.jobs).filter((name) => starts.some((start) => name.startsWith(start.trim())));
  if (names.length === 0) throw new Error(`KG_BENCH_COMMANDS takes any of: ${Object.keys(small.jobs).join(', ')}`);

  console.log(`\n## commands\n\nProcessor seconds, start-up included, and the commands' peak megabytes.`);
  console.log(`Node alone takes ${seconds(measure(''))} s, and kg --help ${seconds(kg('--help'))} s.\n`);
  printRow('Command', 'Small', 'Its call', 'Ten times', 'Its call', 'Growth', 'MB, small', 'MB, ten times');
  console.log(`|---|${'--:|'.repeat(7)}`);
  for (const name of names) {
    const [before, after] = [small.command(name), large.command(name)];
    const times = [before, small.call(name), after, large.call(name)].map(seconds);
    const growth = `${(after.processorSeconds / before.processorSeconds).toFixed(1)}×`;
    printRow(name, ...times, growth, megabytes(before), megabytes(after));
  }
  return [];
}
