import type { Document, Random } from 'keplm/core';
import { maskTokens, type MaskedBatch, type Tokenizer } from 'keplm/encoder';
import type { HostTensor } from 'keplm/engine';
import {
  averageOver,
  packWindows,
  paddedIndexes,
  paddedWeights,
  passShapeOf,
  roundUp,
  tokenizeWindows,
  type Negatives,
  type PackedWindows,
  type Proposal,
  type TokenWindow,
} from '../shared';
import { entityPlacesOf, lukeInputs, withEntities, type EntitySequence, type LukeInputs } from './inputs';
import type { LukeSettings } from './settings';
import { SPECIAL_ENTITIES, type EntityVocabulary } from './vocabulary';

export interface LukeBatch {
  words: MaskedBatch & { inputs: LukeInputs };
  /** As for the words: each is [picks]. */
  entities: Record<'positions' | 'labels', HostTensor<Int32Array>> & { weights: HostTensor<Float32Array> };
  negatives: Negatives;
}

/** Tokens that the encoder has read, padding aside. */
export type LukeTokens = Record<'text' | 'entities', number>;

interface MaskedWindow extends EntitySequence {
  /** Which of its entities are hidden, and what they were. */
  hidden: { entity: number; label: number }[];
}

const HIDDEN_SHARE = 0.15;
const MOST_ENTITIES = 128;
/** A row grows by this many positions at a time, where a full window has entities too. */
const ROW_STEP = 32;
const PICKS_STEP = 32;

export class LukeBatches {
  /** In training passes. It only reports: no batch depends on it. */
  readonly encoded: LukeTokens = { text: 0, entities: 0 };

  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly vocabulary: EntityVocabulary,
    private readonly proposal: Proposal,
    private readonly settings: Pick<LukeSettings, 'maxLength' | 'batchTokens' | 'negatives'>,
  ) {}

  /** The passes of one step. Each of their two losses adds up to a mean over the step. */
  async build(documents: Document[], random: Random, heldOut = false): Promise<LukeBatch[]> {
    const { maxLength, batchTokens } = this.settings;
    const windows = (await tokenizeWindows(documents, this.tokenizer, maxLength)).map((window) =>
      this.hideEntities(window, random),
    );
    const longest = windows.reduce((most, { ids }) => Math.max(most, ids.length), 0);
    const length = longest > maxLength ? maxLength + roundUp(longest - maxLength, ROW_STEP) : maxLength;
    const passes = packWindows(windows, passShapeOf({ batchTokens, maxLength: length })).map((packed) =>
      this.passOf(packed, random),
    );
    averageOver(passes.map(({ words }) => words.weights));
    averageOver(passes.map(({ entities }) => entities.weights));
    for (const { ids, entities } of heldOut ? [] : windows) {
      this.encoded.text += ids.length - entities.length;
      this.encoded.entities += entities.length;
    }
    return passes;
  }

  /** A hidden entity keeps its position, and its words are hidden only by chance. `[UNK]` is never asked for. */
  private hideEntities({ ids, words, mentions, document }: TokenWindow, random: Random): MaskedWindow {
    const { vocabulary } = this;
    const entities = mentions.slice(0, MOST_ENTITIES).map(({ start, end, entity }) => {
      const { id, name } = document.entities[entity];
      return { start, end, id: vocabulary.rowOf(id ?? name) };
    });
    const special = SPECIAL_ENTITIES.map((title) => vocabulary.rowOf(title));
    const known = entities.flatMap(({ id }, entity) => (special.includes(id) ? [] : [{ entity, label: id }]));
    const hidden = random.shuffle(known).slice(0, Math.max(1, Math.round(HIDDEN_SHARE * entities.length)));
    for (const { entity } of hidden) entities[entity].id = vocabulary.rowOf('[MASK]');
    return { ...withEntities({ ids, words }, entities, this.tokenizer), hidden };
  }

  private passOf({ packer, placed }: PackedWindows<MaskedWindow>, random: Random): LukeBatch {
    const windows = placed.map(({ window }) => window);
    const masked = maskTokens(packer, this.tokenizer, random);
    const places = entityPlacesOf(packer, windows);
    const positions = windows.flatMap(({ hidden }, text) => hidden.map(({ entity }) => places[text][entity]));
    const slots = roundUp(Math.max(1, positions.length), PICKS_STEP);
    const labels = paddedIndexes(
      windows.flatMap(({ hidden }) => hidden.map(({ label }) => label)),
      slots,
    );
    return {
      words: { ...masked, inputs: lukeInputs(packer, windows, masked.inputs) },
      entities: { positions: paddedIndexes(positions, slots), labels, weights: paddedWeights(positions.length, slots) },
      negatives: this.proposal.draw(this.settings.negatives, labels.data, random),
    };
  }
}
