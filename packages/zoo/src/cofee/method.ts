import { KgError, Random, range, silentReporter, type Document, type JobControl } from 'keplm/core';
import type { Encoder } from 'keplm/encoder';
import type { Device } from 'keplm/engine';
import { Framer, type SplitText } from 'keplm/tasks';
import type { Metrics, PlannedBatch, StagePlace, Stages } from 'keplm/trainer';
import { epochsOver, passShapeOf, type LinkedMethod, type List } from '../shared';
import { answerCount, answersIn, AnswerTableWriter } from './answer-table';
import { fitClusters, type Clustering } from './clusters';
import { CofeeModel, type CofeeBatch } from './model';
import { answersAbove, Reader, type PooledAnswer } from './reader';
import { anchorScores, clusterScores, typeScores } from './scores';
import { sentenceOf, type Sentence, type TypeOf } from './sentences';
import type { CofeeSettings } from './settings';

export interface CofeeParts {
  encoder: Encoder;
  /** Sentences that have a mention. */
  training: List<Document>;
  valid: List<Document>;
  /** The places of the training sentences that have a typed mention. */
  typed: Int32Array;
  typeOf: TypeOf;
  /** One for each type. */
  queries: readonly string[];
  settings: CofeeSettings;
  device: Device;
}

const COFEE_STAGES = ['anchors', 'types', 'clusters'] as const;
const [ANCHORS, TYPES, CLUSTERS] = COFEE_STAGES.keys();

const ANCHOR_QUERIES = { chinese: '所有实体', other: 'All entities' };
const MOST_VALIDATED = 1000;
/** Clusters are fitted to about this many spans, so that memory does not grow with the corpus. */
const MOST_FITTED = 8192;
/** In place of a round's size: it lasts as long as its stage. */
const TO_THE_END = 0;
const NOTHING: Int32Array = new Int32Array(0);

const listAt = <Item>(places: Int32Array, itemAt: (place: number, index: number) => Item): List<Item> => ({
  length: places.length,
  get: (index) => itemAt(places[index], index),
});

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** The examples of the next round. What is left of a stage is divided evenly, and no round has under `least`. */
export function roundSize(examplesLeft: number, roundsLeft: number, least: number): number {
  const rounds = Math.min(roundsLeft, Math.round(examplesLeft / least));
  return rounds > 1 ? Math.max(least, Math.ceil(examplesLeft / rounds)) : TO_THE_END;
}

/** CoFEE (Xue et al., 2020): one reader learns to find any entity, then coarse types, then clusters of those. */
export class Cofee implements Stages {
  readonly count = COFEE_STAGES.length;
  readonly state = {
    /** The stage, and the size of the present round. */
    place: Int32Array.of(ANCHORS, TO_THE_END),
    /** How many rounds each stage has begun. */
    rounds: new Int32Array(COFEE_STAGES.length),
    /** The answers of the typed sentences, once self-picking has replaced the gazetteers'. */
    picked: NOTHING,
    /** The typed sentences of a round of the last stage, and the clustered answers of those and of the held-out ones. */
    members: NOTHING,
    clustered: NOTHING,
    clusteredValid: NOTHING,
    /** The bits of a float32 for each cluster. */
    weights: NOTHING,
  };
  private readonly reader: Reader;
  private readonly validPlaces: Int32Array;
  private readonly typedValidPlaces: Int32Array;

  private constructor(
    private readonly parts: CofeeParts,
    readonly model: CofeeModel,
    private readonly anchorQueries: SplitText[],
    private readonly typeQueries: SplitText[],
  ) {
    const { valid, typeOf, settings, device } = parts;
    this.reader = new Reader(model, device);
    this.validPlaces = new Random(settings.seed).permutation(valid.length).subarray(0, MOST_VALIDATED);
    this.typedValidPlaces = this.validPlaces.filter((at) => sentenceOf(valid.get(at), typeOf).answers.length > 0);
  }

  static async create(parts: CofeeParts): Promise<Cofee> {
    const { encoder, settings, training, queries } = parts;
    const framer = await Framer.create(encoder.tokenizer, settings.maxLength);
    const model = new CofeeModel(encoder, framer, passShapeOf(settings), settings.clusters, new Random(settings.seed));
    const { text } = training.get(0);
    const isChinese = (text.match(/\p{Script=Han}/gu)?.length ?? 0) > text.length / 2;
    const [anchorQuery, ...typeQueries] = await framer.split([
      ANCHOR_QUERIES[isChinese ? 'chinese' : 'other'],
      ...queries,
    ]);
    return new Cofee(parts, model, [anchorQuery], typeQueries);
  }

  get method(): LinkedMethod<CofeeBatch> {
    const { model, parts } = this;
    return {
      parameters: model.parameters,
      examplesPerEpoch: parts.training.length,
      stages: this,
      epoch: (random) => this.round(random),
      losses: (batch) => model.losses(batch),
      lossWeights: { cluster: parts.settings.clusterWeight },
      validation: { metric: 'typeF1', run: (control) => this.validate(control) },
    };
  }

  async prepareEpoch(place: StagePlace): Promise<void> {
    const { state, parts } = this;
    const { stage, examplesLeft, reporter = silentReporter } = place;
    const { rounds, roundSteps, batchSize } = parts.settings;
    const [done, least] = [state.rounds[stage], Math.max(parts.typed.length, roundSteps * batchSize)];
    const size = stage === ANCHORS ? TO_THE_END : roundSize(examplesLeft, rounds - done, least);
    if (done === 0) reporter.message(`Stage ${stage + 1} of ${this.count}: ${COFEE_STAGES[stage]}.`);
    if (stage === TYPES && done > 0) await this.selfPick(place);
    if (stage === CLUSTERS) await this.cluster(size || examplesLeft, place);
    state.place.set([stage, size]);
    state.rounds[stage]++;
  }

  /** With the labels of the second stage's latest round. */
  private typedSentence(index: number): Sentence {
    const { training, typed, typeOf } = this.parts;
    const sentence = sentenceOf(training.get(typed[index]), typeOf);
    return this.state.picked.length > 0 ? { ...sentence, answers: answersIn(this.state.picked, index) } : sentence;
  }

  private get typedSentences(): List<Sentence> {
    return { length: this.parts.typed.length, get: (index) => this.typedSentence(index) };
  }

  private get typedValid(): List<Sentence> {
    return listAt(this.typedValidPlaces, (at) => sentenceOf(this.parts.valid.get(at), this.parts.typeOf));
  }

  /** The trainer's epoch: seeded passes over the stage's sentences, until the round is full or the stage is over. */
  private *round(random: Random): Generator<PlannedBatch<CofeeBatch>> {
    const { state, model } = this;
    const { training, settings } = this.parts;
    const [stage, size] = state.place;
    const sentences: List<Sentence> = [
      { length: training.length, get: (at: number) => sentenceOf(training.get(at), () => 0) },
      this.typedSentences,
      listAt(state.members, (at, index) => ({ ...this.typedSentence(at), answers: answersIn(state.clustered, index) })),
    ][stage];
    const queries = stage === ANCHORS ? this.anchorQueries : this.typeQueries;
    const weights = stage === CLUSTERS ? new Float32Array(state.weights.buffer) : undefined;
    const passes = epochsOver(sentences, settings.batchSize, async (chosen) =>
      model.batches(await model.questions(chosen, queries), weights),
    );
    for (let examples = 0; ;) {
      for (const batch of passes.epoch(random) as Iterable<PlannedBatch<CofeeBatch>>) {
        yield batch;
        if (size !== TO_THE_END && (examples += batch.examples) >= size) return;
      }
    }
  }

  private async selfPick(control: JobControl): Promise<void> {
    const { reporter = silentReporter } = control;
    const writer = new AnswerTableWriter(this.parts.typed.length);
    let before = 0;
    for await (const { answers, boundaries } of this.reader.ask(
      this.typedSentences,
      this.typeQueries,
      'Self-picking',
      control,
    )) {
      writer.add(answersAbove(boundaries, this.parts.settings.pickThreshold));
      before += answers.length;
    }
    const { table } = writer;
    if (answerCount(table) === 0)
      return reporter.message('Self-picking found no span, so the labels stay as they were.');
    reporter.message(`Self-picking labelled ${answerCount(table)} spans, in place of ${before}.`);
    this.state.picked = table;
  }

  /** Clusters the answers of as many sentences as the round has time for, and starts the cluster head afresh. */
  private async cluster(examples: number, place: StagePlace): Promise<void> {
    const { state, model } = this;
    const { typed, settings } = this.parts;
    const labelled = range(typed.length).filter(
      (at) => state.picked.length === 0 || answersIn(state.picked, at).length > 0,
    );
    const members = place.random.shuffle(labelled).slice(0, Math.max(settings.batchSize, Math.ceil(examples)));
    const sentences = listAt(members, (at) => this.typedSentence(at));
    const pooled = this.reader.pool(sentences, this.typeQueries, 'Clustering', place);

    const first: PooledAnswer[][] = [];
    const features: Float32Array[] = [];
    while (features.length < MOST_FITTED && first.length < members.length) {
      first.push((await pooled.next()).value);
      features.push(...first.at(-1)!.map(({ feature }) => feature));
    }
    if (features.length === 0)
      throw new KgError('KG_BAD_INPUT', 'No typed mention lies within the length that is read', 'Raise --max-length');
    const clustering = fitClusters(features, settings.clusters, place.random);
    const clustered = await clusteredTable(clustering, members.length, first, pooled);
    const valid = this.reader.pool(this.typedValid, this.typeQueries, 'Clustering', place);
    const clusteredValid = await clusteredTable(clustering, this.typedValid.length, valid);
    Object.assign(state, { members, clustered, clusteredValid, weights: new Int32Array(clustering.weights.buffer) });

    for (const { data } of model.clusterHead.parameters) data.fill(0);
    place.forget(model.clusterHead.parameters);
  }

  private async validate(control: JobControl): Promise<Metrics> {
    const { state, reader, typedValid, typeQueries } = this;
    const [stage] = state.place;
    if (stage === ANCHORS) {
      const sentences = listAt(this.validPlaces, (at) => sentenceOf(this.parts.valid.get(at), () => 0));
      return anchorScores(await collect(reader.ask(sentences, this.anchorQueries, 'Validating', control)));
    }
    const scores = typeScores(await collect(reader.ask(typedValid, typeQueries, 'Validating', control)));
    if (stage === TYPES) return scores;
    const clustered = listAt(range(typedValid.length), (at) => ({
      ...typedValid.get(at),
      answers: answersIn(state.clusteredValid, at),
    }));
    return {
      ...scores,
      ...clusterScores((await collect(reader.pool(clustered, typeQueries, 'Validating', control))).flat()),
    };
  }
}

/** `parts` follow each other, and together hold the answers of `sentences` sentences. */
async function clusteredTable(
  { clusterOf }: Clustering,
  sentences: number,
  ...parts: (Iterable<PooledAnswer[]> | AsyncIterable<PooledAnswer[]>)[]
): Promise<Int32Array> {
  const writer = new AnswerTableWriter(sentences);
  for (const part of parts)
    for await (const answers of part)
      writer.add(answers.map((answer) => ({ ...answer, cluster: clusterOf(answer.feature) })));
  return writer.table;
}
