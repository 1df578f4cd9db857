// The plain way to load triples into Neo4j: batches of UNWIND ... MERGE under a uniqueness constraint.
import { readFileSync } from 'node:fs';
import neo4j from 'neo4j-driver';

const BATCH_ROWS = 10_000;
const statement = (label) => `UNWIND $rows AS row
  MERGE (h:${label} {id: row.head}) MERGE (t:${label} {id: row.tail})
  MERGE (h)-[:LINK {relation: row.relation}]->(t)`;

async function withSession(uri, use) {
  const { NEO4J_USERNAME = 'neo4j', NEO4J_PASSWORD } = process.env;
  const driver = neo4j.driver(uri, neo4j.auth.basic(NEO4J_USERNAME, NEO4J_PASSWORD), { telemetryDisabled: true });
  return use(driver.session()).finally(() => driver.close());
}

/** Loads a TSV file as nodes with this label. */
export const loadByMerge = (uri, file, label) =>
  withSession(uri, async (session) => {
    await session.run(`CREATE CONSTRAINT FOR (n:${label}) REQUIRE n.id IS UNIQUE`);
    const lines = readFileSync(file, 'utf8').trimEnd().split(/\r?\n/);
    for (let first = 0; first < lines.length; first += BATCH_ROWS) {
      const rows = lines.slice(first, first + BATCH_ROWS).map((line) => {
        const [head, relation, tail] = line.split('\t');
        return { head, relation, tail };
      });
      await session.executeWrite((transaction) => transaction.run(statement(label), { rows }));
    }
  });
