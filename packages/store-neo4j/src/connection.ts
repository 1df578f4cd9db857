import { KgError } from 'keplm/core';
import { auth, driver, isRetryableError, Neo4jError, type Driver, type QueryResult, type Session } from 'neo4j-driver';

const CONNECT_MS = 8000;
const DEFAULT_RETRY_MS = 30_000;
const STREAMED_ROWS = 1000;

export interface ServerOptions {
  /** With no database or credentials in it. Its scheme, which chooses routing and TLS, goes to the driver as it is. */
  uri: string;
  /** By default the user's home database. */
  database?: string;
  /** By default `NEO4J_USERNAME`, or else `neo4j`. */
  username?: string;
  /** By default `NEO4J_PASSWORD`. With neither, the server must have authentication off. */
  password?: string;
  /** How long a transaction is tried again after the connection drops. Default 30,000. */
  retryMs?: number;
}

export type Values = Record<string, unknown>;
/** Runs one statement, and gives each record as the list of its fields. Whole numbers arrive as numbers. */
export type Run = <Row extends unknown[]>(cypher: string, values?: Values) => Promise<Row[]>;

async function rowsOf<Row>(result: PromiseLike<QueryResult>): Promise<Row[]> {
  return (await result).records.map((record) => [...record.values()] as Row);
}

function firstSentence(error: Error): string {
  const innermost = error.cause instanceof Error ? error.cause.message : error.message;
  return innermost.replace(/^.*Caused by: /s, '').split(/\.\s|\.$|\n/)[0];
}

/** One driver, with failures put as a user can act on them. */
export class Connection {
  /** Names the server in messages. */
  readonly label: string;
  private readonly driver: Driver;
  private readonly database?: string;
  private reached = false;

  private constructor(options: ServerOptions) {
    const { uri, database, retryMs = DEFAULT_RETRY_MS } = options;
    const { username = process.env.NEO4J_USERNAME || 'neo4j', password = process.env.NEO4J_PASSWORD } = options;
    if (uri.includes('@')) {
      throw new KgError('KG_USAGE', 'The URI holds credentials', 'Give them as username and password');
    }
    this.label = uri.replace(/\?.*/s, '') + (database ? `/${database}` : '');
    this.database = database;
    this.driver = driver(uri, password ? auth.basic(username, password) : undefined, {
      disableLosslessIntegers: true,
      telemetryDisabled: true,
      connectionTimeout: CONNECT_MS,
      connectionAcquisitionTimeout: CONNECT_MS,
      maxTransactionRetryTime: retryMs,
    });
  }

  static async open(options: ServerOptions): Promise<Connection> {
    const connection = new Connection(options);
    try {
      // Not in a managed transaction, which would go on trying a server that was never there.
      await connection.inSession((session) => session.run('RETURN 1'));
    } catch (error) {
      await connection.close();
      throw error;
    }
    connection.reached = true;
    return connection;
  }

  private explain(error: unknown): unknown {
    if (!(error instanceof Neo4jError)) return error;
    const { code } = error;
    const at = `Neo4j at ${this.label}`;
    if (/Security\.(Unauthorized|AuthenticationRateLimit|CredentialsExpired)/.test(code)) {
      const problem = `${at} refused the user name and password (${code.split('.').at(-1)})`;
      return new KgError('KG_BAD_INPUT', problem, 'Set NEO4J_USERNAME and NEO4J_PASSWORD');
    }
    if (/DatabaseNotFound/.test(code) || /database name|Database name/.test(error.message)) {
      return new KgError(
        'KG_NOT_FOUND',
        `${at} has no such database`,
        'Check the name after the port, or leave it out',
      );
    }
    const detail = firstSentence(error);
    if (/Memory/.test(code)) {
      return new KgError('KG_LIMIT', `${at} ran out of memory (${detail})`, 'Give it a larger heap, and try again');
    }
    if (code.startsWith('Neo.') && !isRetryableError(error)) {
      const remedy = "Check that it is version 5.26 or later, the user's privileges, and its log";
      return new KgError('KG_UNSUPPORTED', `${at} refused a statement (${detail})`, remedy, { cause: error });
    }
    return this.reached
      ? new KgError('KG_NETWORK', `${at} stopped answering (${detail})`, 'Run the command again when it is back')
      : new KgError(
          'KG_NETWORK',
          `${at} cannot be reached (${detail})`,
          'Check that it is running, the port, and whether it needs TLS (bolt+s:// or neo4j+s://)',
        );
  }

  private session(): Session {
    return this.driver.session({
      database: this.database,
      defaultAccessMode: 'READ',
      fetchSize: STREAMED_ROWS,
      // On a cluster, each transaction then sees all that came before it.
      bookmarkManager: this.driver.executeQueryBookmarkManager,
    });
  }

  private async inSession<Result>(use: (session: Session) => PromiseLike<Result>): Promise<Result> {
    const session = this.session();
    try {
      return await use(session);
    } catch (error) {
      throw this.explain(error);
    } finally {
      await session.close();
    }
  }

  /** A managed transaction. `work` is told when it runs again, since the lost attempt may have been committed. */
  transaction<Result>(work: (run: Run, isRetry: boolean) => Promise<Result>): Promise<Result> {
    let attempts = 0;
    return this.inSession((session) =>
      session.executeWrite((transaction) =>
        work((cypher, values) => rowsOf(transaction.run(cypher, values)), attempts++ > 0),
      ),
    );
  }

  /** A managed transaction takes three round trips to a lone statement's one, so it is kept for trying again. */
  readonly read: Run = <Row>(cypher: string, values?: Values) =>
    this.inSession((session) =>
      rowsOf<Row>(session.run(cypher, values)).catch((error) => {
        if (!isRetryableError(error)) throw error;
        return session.executeRead((transaction) => rowsOf<Row>(transaction.run(cypher, values)));
      }),
    );

  /** For a statement that may safely run twice. */
  readonly write: Run = (cypher, values) => this.transaction((run) => run(cypher, values));

  /** The records of one reading statement in pages, fetched only as fast as they are used. */
  async *stream<Row extends unknown[]>(cypher: string, values?: Values): AsyncGenerator<Row[]> {
    const session = this.session();
    try {
      let page: Row[] = [];
      for await (const record of session.run(cypher, values)) {
        if (page.push([...record.values()] as Row) < STREAMED_ROWS) continue;
        yield page;
        page = [];
      }
      if (page.length > 0) yield page;
    } catch (error) {
      throw this.explain(error);
    } finally {
      await session.close();
    }
  }

  close(): Promise<void> {
    return this.driver.close();
  }
}

/** Connects for the length of `use`. */
export async function withConnection<Result>(
  options: ServerOptions,
  use: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  const connection = await Connection.open(options);
  try {
    return await use(connection);
  } finally {
    await connection.close();
  }
}
