import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Random, silentReporter } from 'keplm/core';
import { SafetensorsFile, writeSafetensors } from 'keplm/engine';
import { scratchFolder } from 'keplm/testing';
import { loadEncoder, saveEncoder } from '.';
import { TINY_BERT } from './testing/reference';

let messages;
const control = { reporter: { ...silentReporter, message: (text) => messages.push(text) } };
beforeEach(() => (messages = []));

const weightsOf = ({ parameters }) => parameters.map(({ name, data }) => [name, data.join()]);
const expectTiny = async (encoder) => expect(weightsOf(encoder)).toEqual(weightsOf(await loadEncoder(TINY_BERT)));
const shapesIn = (folder) =>
  SafetensorsFile.use(join(folder, 'model.safetensors'), async ({ entries }) =>
    Object.fromEntries([...entries].map(([name, { shape }]) => [name, shape])),
  );

function copyOfTiny(config = {}) {
  const folder = scratchFolder();
  cpSync(TINY_BERT, folder, { recursive: true });
  const path = join(folder, 'config.json');
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...config }));
  return folder;
}

/** `rename` gives each tensor its stored name, or none to leave it out. */
async function renamedTiny(rename) {
  const folder = copyOfTiny();
  const tensors = (await loadEncoder(TINY_BERT)).parameters.map((parameter) => [rename(parameter.name), parameter]);
  await writeSafetensors(
    join(folder, 'model.safetensors'),
    tensors.filter(([name]) => name),
  );
  return folder;
}

describe('folders', () => {
  it("are saved with transformers' own tensor names and shapes, and open again, also as part of a run", async () => {
    const run = scratchFolder();
    await saveEncoder(await loadEncoder(TINY_BERT), join(run, 'encoder'));
    expect(await shapesIn(join(run, 'encoder'))).toEqual(await shapesIn(TINY_BERT));
    await expectTiny(await loadEncoder(run, control));
    expect(messages).toEqual([]);
  });

  it('open with no name prefix, and with gamma and beta', async () => {
    await expectTiny(
      await loadEncoder(
        await renamedTiny((name) => name.replace('Norm.weight', 'Norm.gamma').replace('Norm.bias', 'Norm.beta')),
      ),
    );
  });

  it('get a missing masked-LM head only when one is needed, and say so once', async () => {
    const encoder = await loadEncoder(await renamedTiny((name) => !name.startsWith('cls.') && name), control);
    expect(encoder.maskedLmHead).toBeUndefined();
    const head = encoder.ensureMaskedLmHead(new Random(0), control.reporter);
    expect(encoder.ensureMaskedLmHead(new Random(1), control.reporter)).toBe(head);
    expect(messages).toEqual([expect.stringContaining('no masked-LM head')]);
  });

  it('are refused where a weight is missing, which would otherwise stay random', async () => {
    const folder = await renamedTiny((name) => !name.includes('1.output.dense.weight') && name);
    await expect(loadEncoder(folder)).rejects.toThrow('lack encoder.layer.1.output.dense.weight');
  });

  it('say what was left out', async () => {
    await loadEncoder(copyOfTiny({ num_hidden_layers: 1 }), control);
    expect(messages).toEqual([expect.stringContaining('Left out 16 tensors')]);
  });

  it.each([
    [{ model_type: 'gpt2' }, 'has model_type "gpt2", and only bert or roberta or xlm-roberta is supported'],
    [{ hidden_act: 'relu' }, 'has hidden_act "relu"'],
    [{ position_embedding_type: 'relative_key' }, 'has position_embedding_type'],
    [{ hidden_size: '12' }, 'hidden_size cannot be "12"'],
    [{ intermediate_size: 24 }, 'is 20 × 12, and config.json says 24 × 12'],
    [{ vocab_size: 10 }, 'it has 22 tokens, and the model only 10'],
  ])('are refused with the config %j', (config, message) =>
    expect(loadEncoder(copyOfTiny(config))).rejects.toThrow(message),
  );

  it.each(['config.json', 'tokenizer.json', 'model.safetensors'])(
    'name %s where it is cut off or absent',
    async (file) => {
      const folder = copyOfTiny();
      const path = join(folder, file);
      truncateSync(path, readFileSync(path).length - 9);
      await expect(loadEncoder(folder)).rejects.toMatchObject({
        at: { file: path },
        message: expect.stringContaining('cut off'),
      });
      rmSync(path);
      await expect(loadEncoder(folder)).rejects.toThrow(`has no ${file}`);
    },
  );

  it.each(['./no/such', 'packages/no-such'])('are not looked for on the hub: %s', (name) =>
    expect(loadEncoder(name)).rejects.toThrow('There is no folder'),
  );
});

describe('the hub', () => {
  const COMMIT = 'c'.repeat(40);
  const outerEnv = { ...process.env };
  let hub, storage, requests, fault, home;

  const contentOf = (url) => {
    const path = join(TINY_BERT, url.split('/').at(-1));
    return existsSync(path) ? readFileSync(path) : undefined;
  };
  async function listen(handle) {
    const server = createServer((request, response) => {
      requests.push({ server, method: request.method, url: request.url, token: request.headers.authorization });
      handle(request, response);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return Object.assign(server, { url: `http://127.0.0.1:${server.address().port}` });
  }
  const stop = (server) => server.close().closeAllConnections();

  // As on the real hub, an old name redirects to the new, and weights lie on another host.
  function answer({ url }, response) {
    const content = contentOf(url);
    if (fault === 'silence') return undefined;
    if (url.startsWith('/tiny/')) return response.writeHead(307, { location: `/org${url}` }).end();
    if (!url.startsWith('/org/tiny/resolve/')) return response.writeHead(401).end();
    if (!content) return response.writeHead(404).end();
    const etag = `"${createHash('sha256').update(content).digest('hex')}"`;
    const headers = { 'x-repo-commit': COMMIT };
    if (!url.endsWith('.safetensors'))
      return response.writeHead(200, { ...headers, etag, 'content-length': content.length }).end(content);
    return response
      .writeHead(302, {
        ...headers,
        'x-linked-etag': etag,
        'x-linked-size': content.length,
        location: storage.url + url,
      })
      .end();
  }

  beforeEach(async () => {
    [requests, fault, home] = [[], undefined, scratchFolder()];
    hub = await listen(answer);
    storage = await listen(({ url }, response) =>
      response.end(contentOf(url).subarray(0, fault === 'cut' ? 100 : undefined)),
    );
    for (const name of Object.keys(process.env)) if (name.startsWith('HF_')) delete process.env[name];
    Object.assign(process.env, { HF_HOME: home, HF_ENDPOINT: hub.url, HF_HUB_ETAG_TIMEOUT: '1500000000' });
  });
  afterEach(() => {
    [hub, storage].forEach(stop);
    process.env = { ...outerEnv };
  });

  it('fills the usual cache once, and shows the token to the hub alone', async () => {
    process.env.HF_TOKEN = 'secret';
    await expectTiny(await loadEncoder('org/tiny'));
    const root = join(home, 'hub/models--org--tiny');
    expect(readFileSync(join(root, 'refs/main'), 'utf8')).toBe(COMMIT);
    expect(readdirSync(join(root, 'snapshots', COMMIT))).toEqual([
      'config.json',
      'model.safetensors',
      'tokenizer.json',
      'tokenizer_config.json',
    ]);
    expect(readdirSync(join(root, 'blobs'))).toHaveLength(4);
    expect(requests.some(({ server }) => server === storage)).toBe(true);
    for (const { server, token } of requests) expect(token).toBe(server === hub ? 'Bearer secret' : undefined);
    requests = [];
    await loadEncoder('org/tiny');
    expect(requests.filter(({ method }) => method === 'GET')).toEqual([]);
  });

  it('follows a renamed model, into HF_HUB_CACHE', async () => {
    process.env.HF_HUB_CACHE = scratchFolder();
    await expectTiny(await loadEncoder('tiny'));
    expect(readdirSync(process.env.HF_HUB_CACHE)).toEqual(['models--tiny']);
  });

  it('is not asked at all under HF_HUB_OFFLINE', async () => {
    await loadEncoder('org/tiny');
    requests = [];
    process.env.HF_HUB_OFFLINE = '1';
    await expectTiny(await loadEncoder('org/tiny'));
    await expect(loadEncoder('org/other')).rejects.toThrow('HF_HUB_OFFLINE is set');
    expect(requests).toEqual([]);
  });

  it('gives way to the cache when it cannot be reached, and else is named in the message', async () => {
    await loadEncoder('org/tiny');
    stop(hub);
    await expectTiny(await loadEncoder('org/tiny', control));
    expect(messages).toEqual([expect.stringContaining('cached copy')]);
    await expect(loadEncoder('org/other')).rejects.toMatchObject({
      code: 'KG_NETWORK',
      message: expect.stringContaining(hub.url),
    });
  });

  it('is given up when it stays silent', async () => {
    fault = 'silence';
    process.env.HF_HUB_ETAG_TIMEOUT = '0.05';
    await expect(loadEncoder('org/tiny')).rejects.toThrow('no answer in 0.05 s');
  });

  it('leaves no half of a download in the cache', async () => {
    fault = 'cut';
    await expect(loadEncoder('org/tiny')).rejects.toThrow('the download ended after 100 of');
    fault = undefined;
    await expectTiny(await loadEncoder('org/tiny'));
  });

  it('does not know every name', () =>
    expect(loadEncoder('org/other')).rejects.toMatchObject({ code: 'KG_NOT_FOUND' }));
});
