// Two hosts on one machine: network namespaces joined by a veth pair. It needs root, and KG_TEST_NAMESPACES=1.
import { execFileSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { KG, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { jsonOf, readTensors, start, writeInputs } from './testing';

(process.env.KG_TEST_NAMESPACES ? describe : describe.skip)('across two network namespaces', () => {
  const hosts = ['a', 'b'].map((side) => `keplm-${process.pid}-${side}`);
  const ip = (...args) => execFileSync('ip', args, { encoding: 'utf8' });
  const made = [];

  beforeAll(async () => {
    for (const host of hosts) made.push((ip('netns', 'add', host), host));
    ip('link', 'add', 'wire', 'netns', hosts[0], 'type', 'veth', 'peer', 'name', 'wire', 'netns', hosts[1]);
    hosts.forEach((host, at) => {
      ip('-n', host, 'address', 'add', `10.77.0.${at + 1}/24`, 'dev', 'wire');
      for (const device of ['lo', 'wire']) ip('-n', host, 'link', 'set', device, 'up');
    });
    // The kernel takes up to a second to mark a new link as running, and UCX passes over one that is not.
    const isUp = (host) => JSON.parse(ip('-n', host, '-j', 'link', 'show', 'wire'))[0].operstate === 'UP';
    while (!hosts.every(isUp)) await sleep(50);
  });
  afterAll(() => made.forEach((host) => ip('netns', 'delete', host)));

  it('sends gradients over the wire, and loses no checkpoint with a killed rank', async () => {
    const [store, out] = ['store', 'run'].map((name) => join(scratchFolder(), name));
    const { stored } = kgJson(['import', writeInputs(500).graph, '--store', store]);
    expect(stored).toBeGreaterThan(0);
    // It stands in for ssh. With TCP alone, the ranks cannot find each other's shared memory.
    const enter = scratchFile('enter', '#!/bin/sh\nhost=$1; shift; exec ip netns exec "$host" sh -c "$*"\n');
    chmodSync(enter, 0o755);
    const launch = ['mpiexec.mpich', '-launcher', 'rsh', '-launcher-exec', enter, '-iface', 'wire', '-hosts', hosts];
    const train = (...flags) => [
      ...['ip', 'netns', 'exec', hosts[0], ...launch, '-genv', 'UCX_TLS', 'tcp,self', '-n', 2, process.execPath, KG],
      ...['train', 'complex', '--store', store, '--out', out, '--dim', 32, '--threads', 1, '--json', ...flags],
    ];
    const checkpoint = join(out, 'checkpoint.safetensors');
    const savedStep = () => JSON.parse(readTensors(checkpoint).metadata.state).step;

    const job = start(train('--steps', 1e6, '--checkpoint-every', 1));
    await job.waitForFile(checkpoint);
    const victim = job.pidOf(1);
    expect(ip('netns', 'identify', String(victim)).trim()).toBe(hosts[1]);
    const before = savedStep();
    process.kill(victim, 'SIGKILL');
    expect((await job.ended).status).not.toBe(0);
    const after = savedStep();
    expect(after).toBeGreaterThanOrEqual(before);

    const sent = () => JSON.parse(ip('-n', hosts[1], '-s', '-j', 'link', 'show', 'wire'))[0].stats64.tx.bytes;
    const earlier = sent();
    const resumed = jsonOf(train('--steps', after + 10, '--resume'));
    expect(resumed).toMatchObject({ ranks: 2, resumedFromStep: after, steps: after + 10 });
    // Each step's gradient covers the table: nearly 500 rows of 32 values.
    expect(sent() - earlier).toBeGreaterThan(10 * 490 * 32 * 4);
  });
});
