import { randomUUID } from 'node:crypto';
import { withConnection } from '../connection';
import { dropGraph, listGraphs } from '../manage';

export const uri = process.env.KG_TEST_NEO4J;

/** These tests run only where KG_TEST_NEO4J names a server, and then fail if it does not answer. */
export const describeWithNeo4j = uri ? describe : describe.skip;

const prefix = `test-${randomUUID().slice(0, 8)}-`;
let made = 0;

/** A name that is dropped when the test file ends. */
export const scratchGraph = () => `${prefix}${made++}`;

afterAll(async () => {
  if (made === 0) return;
  for (const { name } of await listGraphs({ uri })) {
    if (name.startsWith(prefix)) await dropGraph({ uri, graph: name, detach: true });
  }
});

export const cypher = (statement, values?) => withConnection({ uri }, (server) => server.write(statement, values));
