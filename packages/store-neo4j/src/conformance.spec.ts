// eslint-disable-next-line @nx/enforce-module-boundaries -- the suite is test code, and so no part of keplm/store
import { describeGraphStore } from '../../store/src/testing/conformance';
import { openNeo4jStore } from './neo4j-store';
import { describeWithNeo4j, scratchGraph, uri } from './testing/server';

/** Each random case takes hundreds of round trips here. */
const CASES = Number(process.env.KG_TEST_NEO4J_CASES ?? 6);

describeWithNeo4j('on a real server', () => {
  describeGraphStore('Neo4j', () => openNeo4jStore({ uri, graph: scratchGraph(), create: true }), CASES);
});
