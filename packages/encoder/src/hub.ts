// Downloads into the Hugging Face hub's own cache, which Python's libraries share.
import { randomUUID } from 'node:crypto';
import { createWriteStream, existsSync } from 'node:fs';
import { link, mkdir, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { formatBytes, KgError, silentReporter, type JobControl } from 'keplm/core';

export const HUB_NAME = /^(\w[\w.-]*\/)?\w[\w.-]*$/;
const HASH = /^[0-9a-f]{40,64}$/;
/** A timer overflows above this, and fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** The path of one of a model's files, or undefined if the model has no such file. */
export type FindFile = (file: string) => Promise<string | undefined>;

export const filesIn =
  (folder: string): FindFile =>
  async (file) =>
    existsSync(join(folder, file)) ? join(folder, file) : undefined;

function settingsFrom(env: NodeJS.ProcessEnv) {
  const expand = (path: string): string => path.replace(/^~(?=$|[\\/])/, homedir());
  const home = expand(env.HF_HOME || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface'));
  const milliseconds = (seconds?: string): number => Math.min(LONGEST_TIMER, Math.ceil(1000 * (Number(seconds) || 10)));
  return {
    cache: expand(env.HF_HUB_CACHE || join(home, 'hub')),
    endpoint: (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, ''),
    token: env.HF_TOKEN?.trim(),
    offline: /^(1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE ?? ''),
    answerTimeout: milliseconds(env.HF_HUB_ETAG_TIMEOUT),
    stallTimeout: milliseconds(env.HF_HUB_DOWNLOAD_TIMEOUT),
  };
}

/** The main branch of one model. */
export class HubModel {
  private readonly settings: ReturnType<typeof settingsFrom>;
  private readonly root: string;

  constructor(
    private readonly name: string,
    private readonly control: JobControl = {},
    env = process.env,
  ) {
    this.settings = settingsFrom(env);
    this.root = join(this.settings.cache, `models--${name.replace('/', '--')}`);
  }

  /** Runs `work`, downloading each file that it asks for. Without the hub, a cached copy will do if it has all it needs. */
  async use<Result>(work: (find: FindFile) => Promise<Result>): Promise<Result> {
    const reference = join(this.root, 'refs', 'main');
    try {
      const commit = (await this.describe('main', 'config.json'))?.commit;
      if (!commit) throw this.unknown();
      const folder = join(this.root, 'snapshots', commit);
      const result = await work(async (file) => {
        if (!existsSync(join(folder, file))) await this.download(commit, file, join(folder, file));
        return filesIn(folder)(file);
      });
      await mkdir(dirname(reference), { recursive: true });
      if ((await readFile(reference, 'utf8').catch(() => '')) !== commit) await writeFile(reference, commit);
      return result;
    } catch (error) {
      if (!(error instanceof KgError) || error.code !== 'KG_NETWORK' || !existsSync(reference)) throw error;
      const folder = join(this.root, 'snapshots', (await readFile(reference, 'utf8')).trim());
      const result = await work(filesIn(folder)).catch((failure) => {
        throw failure.code === 'KG_NOT_FOUND' ? error : failure;
      });
      if (!this.settings.offline)
        this.control.reporter?.message(`The hub cannot be reached, so the cached copy of ${this.name} is used.`);
      return result;
    }
  }

  private unknown(): KgError {
    return new KgError(
      'KG_NOT_FOUND',
      `The encoder "${this.name}" is no folder here, and no model that ${this.settings.endpoint} will give`,
      'Check the name, and set HF_TOKEN if the model is private',
    );
  }

  private failure(cause: unknown): KgError {
    if (this.control.signal?.aborted)
      return new KgError('KG_INTERRUPTED', 'The download was stopped', 'Run the command again');
    const reason = cause instanceof Error ? (cause.cause as Error | undefined)?.message || cause.message : cause;
    return new KgError(
      'KG_NETWORK',
      `Cannot get "${this.name}" from ${this.settings.endpoint} (${reason}), and it is not in the cache`,
      'Check the connection, HF_ENDPOINT and HF_HUB_OFFLINE, or give --encoder a folder (kg init-encoder makes a new one)',
      { cause },
    );
  }

  /** Runs one exchange, which is given up after `timeout` of silence. It calls `alive` whenever data arrives. */
  private async exchange<Result>(
    timeout: number,
    work: (init: RequestInit, alive: () => void) => Promise<Result>,
  ): Promise<Result> {
    const { offline, token } = this.settings;
    if (offline) throw this.failure('HF_HUB_OFFLINE is set');
    const silence = new AbortController();
    const timer = setTimeout(() => silence.abort(new Error(`no answer in ${timeout / 1000} s`)), timeout);
    const signal = AbortSignal.any([silence.signal, ...(this.control.signal ? [this.control.signal] : [])]);
    // fetch drops the token when a redirect leaves the hub.
    const headers = { 'accept-encoding': 'identity', ...(token && { authorization: `Bearer ${token}` }) };
    try {
      return await work({ headers, signal }, () => void timer.refresh());
    } catch (error) {
      // An error with a system call is the disk's: fetch wraps those of the network.
      throw error instanceof KgError || 'syscall' in (error as object) ? error : this.failure(error);
    } finally {
      clearTimeout(timer);
    }
  }

  private urlOf(revision: string, file: string): URL {
    return new URL(`${this.settings.endpoint}/${this.name}/resolve/${revision}/${file}`);
  }

  /** Undefined where there is no such file. */
  private describe(
    revision: string,
    file: string,
  ): Promise<{ commit: string; hash: string; size: number } | undefined> {
    return this.exchange(this.settings.answerTimeout, async (init) => {
      // A renamed model redirects within the hub. A large file redirects away from it, and is described before it goes.
      for (let url = this.urlOf(revision, file), hops = 0; hops < 5; hops++) {
        const { status, headers } = await fetch(url, { ...init, method: 'HEAD', redirect: 'manual' });
        if (status === 404) return undefined;
        if (status === 401 || status === 403) throw this.unknown();
        if (status >= 400) throw this.failure(`HTTP status ${status}`);
        const location = headers.get('location');
        if (location && new URL(location, url).origin === url.origin) {
          url = new URL(location, url);
          continue;
        }
        const commit = headers.get('x-repo-commit') ?? '';
        const hash = (headers.get('x-linked-etag') ?? headers.get('etag') ?? '').replace(/^W\/|"/g, '');
        // Both become file names.
        if (!HASH.test(commit) || !HASH.test(hash)) break;
        return {
          commit,
          hash,
          size: Number(headers.get('x-linked-size') ?? (location ? 0 : headers.get('content-length'))),
        };
      }
      throw this.failure('it does not answer as a model hub does');
    });
  }

  private async download(commit: string, file: string, target: string): Promise<void> {
    const remote = await this.describe(commit, file);
    if (!remote) return;
    const blob = join(this.root, 'blobs', remote.hash);
    for (const path of [blob, target]) await mkdir(dirname(path), { recursive: true });
    if (!existsSync(blob)) await this.transfer(this.urlOf(commit, file), blob, remote.size);
    // Windows allows symbolic links only to some users; and another process may have got there first.
    await symlink(relative(dirname(target), blob), target).catch(() =>
      existsSync(target) ? undefined : link(blob, target),
    );
  }

  private async transfer(url: URL, blob: string, size: number): Promise<void> {
    const { reporter = silentReporter } = this.control;
    if (size > 1e7) reporter.message(`Downloading ${this.name} (${formatBytes(size)}) into ${this.settings.cache}`);
    const task = reporter.task('Downloading', size);
    const partial = `${blob}.${randomUUID()}.incomplete`;
    try {
      await this.exchange(this.settings.stallTimeout, async (init, alive) => {
        const { ok, status, body } = await fetch(url, init);
        if (!ok) throw this.failure(`HTTP status ${status}`);
        let received = 0;
        await pipeline(async function* () {
          for await (const chunk of body as unknown as AsyncIterable<Uint8Array>) {
            alive();
            task.update((received += chunk.length));
            yield chunk;
          }
        }, createWriteStream(partial));
        if (size && received !== size) throw this.failure(`the download ended after ${received} of ${size} bytes`);
      });
      await rename(partial, blob);
    } finally {
      task.finish();
      await rm(partial, { force: true });
    }
  }
}
