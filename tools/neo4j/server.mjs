// node tools/neo4j/server.mjs start | stop | env | admin [--home FOLDER] [--port 7687] [--attached] [-- ADMIN ARGUMENTS]
// Runs Neo4j Community on loopback, for tests and benchmarks. It needs Java 17 and, the first time, Maven.
import { spawn, spawnSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const START_SECONDS = 300;
const STOP_SECONDS = 60;
const POM = fileURLToPath(new URL('pom.xml', import.meta.url));
const OPENED = ['java.nio', 'java.io', 'sun.nio.ch'].map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`);

const { KG_CACHE_DIR, XDG_CACHE_HOME, KG_NEO4J_MEMORY = '2g' } = process.env;
const cache = resolve(KG_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'keplm'), 'neo4j');
const { values, positionals } = parseArgs({
  options: {
    home: { type: 'string', default: join(cache, 'server') },
    port: { type: 'string', default: '7687' },
    // Keeps the server in the caller's process group, so that Ctrl-C stops it too.
    attached: { type: 'boolean' },
  },
  allowPositionals: true,
});
const home = resolve(values.home);
const [pidFile, logFile, envFile] = ['pid', 'server.log', 'env'].map((name) => join(home, name));

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Output goes to stderr, so that stdout is only ever lines for the shell. */
function run(program, args, env) {
  const { error, status } = spawnSync(program, args, { stdio: ['ignore', 2, 2], env: { ...process.env, ...env } });
  if (error) fail(`${program} cannot be run (${error.code}). Install Java 17 and Maven.`);
  if (status !== 0) fail(`${program} failed.`);
}

function classPath() {
  const file = join(cache, `classpath-${createHash('sha256').update(readFileSync(POM)).digest('hex').slice(0, 12)}`);
  if (!existsSync(file)) {
    console.error(`Downloading Neo4j from Maven Central into ${cache}`);
    const goal = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath';
    run('mvn', [
      '-B',
      '-q',
      '-f',
      POM,
      `-Dmaven.repo.local=${join(cache, 'maven')}`,
      `-Dmdep.outputFile=${file}`,
      goal,
    ]);
  }
  return readFileSync(file, 'utf8').trim();
}

function configure() {
  const settings = {
    'server.default_listen_address': '127.0.0.1',
    'server.default_advertised_address': '127.0.0.1',
    'server.bolt.enabled': true,
    'server.bolt.listen_address': `127.0.0.1:${values.port}`,
    'server.bolt.advertised_address': `127.0.0.1:${values.port}`,
    'server.http.enabled': false,
    'server.https.enabled': false,
    'dbms.security.auth_enabled': true,
    'dbms.usage_report.enabled': false,
    'server.bolt.telemetry.enabled': false,
    'client.allow_telemetry': false,
    'server.memory.pagecache.size': KG_NEO4J_MEMORY,
    'db.tx_log.preallocate': false,
    'db.tx_log.rotation.retention_policy': 'keep_none',
  };
  mkdirSync(join(home, 'conf'), { recursive: true, mode: 0o700 });
  const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(join(home, 'conf/neo4j.conf'), lines.join(''));
}

function admin(args) {
  if (!existsSync(join(home, 'conf'))) configure();
  const env = { CLASSPATH: classPath(), NEO4J_HOME: home, NEO4J_CONF: join(home, 'conf') };
  run('java', [...OPENED, '-XX:TieredStopAtLevel=1', 'org.neo4j.cli.AdminTool', ...args], env);
}

/** Made once for each home. It reaches neo4j-admin in a file, since anyone can see a command line. */
function password() {
  const file = join(home, 'password');
  if (!existsSync(join(home, 'data/dbms/auth.ini'))) {
    writeFileSync(file, randomBytes(16).toString('hex'), { mode: 0o600 });
    admin(['dbms', 'set-initial-password', `@${file}`]);
  }
  return readFileSync(file, 'utf8');
}

/** A process id outlives its process, so it counts only while it is still this home's server. */
function runningPid() {
  if (!existsSync(pidFile)) return undefined;
  const pid = readFileSync(pidFile, 'utf8');
  const { stdout, error } = spawnSync('ps', ['-ww', '-o', 'args=', '-p', pid], { encoding: 'utf8' });
  if (error) fail(`ps cannot be run (${error.code}). Install procps.`);
  return stdout.includes(`--home-dir=${home} `) ? Number(pid) : undefined;
}

async function start() {
  if (runningPid()) return console.error('Neo4j is already running.');
  configure();
  const address = `bolt://127.0.0.1:${values.port}`;
  const exported = `export KG_TEST_NEO4J=${address} NEO4J_USERNAME=neo4j NEO4J_PASSWORD=${password()}\n`;
  writeFileSync(envFile, exported, { mode: 0o600 });
  const log = openSync(logFile, 'w');
  const memory = [`-Xms${KG_NEO4J_MEMORY}`, `-Xmx${KG_NEO4J_MEMORY}`, '-XX:+UseParallelGC'];
  const main = ['org.neo4j.server.CommunityEntryPoint', `--home-dir=${home}`, `--config-dir=${join(home, 'conf')}`];
  const server = spawn('java', [...OPENED, ...memory, '-Dfile.encoding=UTF-8', ...main, '--console-mode'], {
    detached: !values.attached,
    stdio: ['ignore', log, log],
    env: { ...process.env, CLASSPATH: classPath() },
  });
  server.on('error', ({ code }) => fail(`java cannot be run (${code}). Install Java 17.`)).unref();
  writeFileSync(pidFile, String(server.pid));
  for (const deadline = Date.now() + 1000 * START_SECONDS; !/ Started\.$/m.test(readFileSync(logFile, 'utf8'));) {
    if (server.exitCode !== null || server.signalCode !== null || Date.now() > deadline) {
      server.kill('SIGKILL');
      const cause =
        readFileSync(logFile, 'utf8')
          .match(/^Caused by: .*/gm)
          ?.at(-1) ?? '';
      fail(`Neo4j did not start: see ${logFile}. ${cause}`);
    }
    await sleep(200);
  }
  console.error(`Neo4j is at ${address}. For its password, run: eval "$(npm run -s neo4j:env)"`);
}

async function stop() {
  const pid = runningPid();
  if (pid) process.kill(pid);
  for (const deadline = Date.now() + 1000 * STOP_SECONDS; runningPid(); await sleep(200)) {
    if (Date.now() > deadline) process.kill(pid, 'SIGKILL');
  }
  rmSync(pidFile, { force: true });
}

function env() {
  if (!runningPid()) fail('Neo4j is not running. Start it with npm run neo4j:start.');
  process.stdout.write(readFileSync(envFile));
}

const actions = { start, stop, env, admin };
const [action, ...rest] = positionals;
if (!Object.hasOwn(actions, action) || !/^\d+$/.test(values.port)) {
  console.error(
    'Usage: node tools/neo4j/server.mjs start | stop | env | admin [--home FOLDER] [--port N] [--attached]',
  );
  process.exit(2);
}
await actions[action](rest);
