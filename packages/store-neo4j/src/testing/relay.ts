import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Bolt's COMMIT, as one chunk. */
const COMMIT = Buffer.from('0002b0120000', 'hex');

/**
 * Passes Bolt on to a real server. At the commit of each transaction that creates nodes or facts it asks `atCommit`
 * for what is to happen: `pass`, `lose the answer`, which lets the commit through and cuts the line, or `hold`.
 */
export async function relayTo(uri, atCommit) {
  const { hostname, port } = new URL(uri);
  const sockets = new Set();
  const relay = createServer((client) => {
    const server = connect(Number(port), hostname);
    let writes;
    for (const socket of [client, server]) sockets.add(socket.setNoDelay().on('error', () => undefined));
    server.pipe(client);
    client.on('close', () => server.end());
    client.on('data', (data) => {
      if (data.includes('CREATE (n:KgEntity')) writes = 'nodes';
      if (data.includes('CREATE (h)-[')) writes = 'facts';
      const isCommit = writes && data.equals(COMMIT);
      const fate = isCommit ? atCommit(writes) : 'pass';
      if (isCommit) writes = undefined;
      if (fate === 'lose the answer')
        server
          .unpipe(client)
          .once('data', () => client.destroy())
          .resume();
      if (fate !== 'hold') server.write(data);
    });
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  return {
    uri: `bolt://127.0.0.1:${relay.address().port}`,
    close() {
      sockets.forEach((socket) => socket.destroy());
      relay.close();
    },
  };
}
