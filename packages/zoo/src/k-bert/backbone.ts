import type { Mention, TextSpan } from 'keplm/core';
import type { Encoder, EncoderInputs, Packer } from 'keplm/encoder';
import { Framer, piecesIn, PlainBackbone, WORD_START, type BackboneSettings, type Frame } from 'keplm/tasks';
import { sentenceTree, treeInputs, type Branch, type SentenceTree, type TreeAblations } from './sentence-tree';
import type { KnowledgeQuery, SubjectFacts } from './subject-facts';

export interface KBertSettings extends BackboneSettings, KnowledgeQuery, TreeAblations {
  kind: 'k-bert';
  store: string;
  /** The fingerprint that the facts had in training. */
  graph: string;
}

/** A fact that the model was shown. `start` and `end` place the mention in the example's first or second text. */
export interface InjectedFact extends TextSpan {
  /** 0, or 1 for the second of a pair. */
  text: number;
  mention: string;
  /** The subject's id. */
  entity: string;
  relation: string;
  tail: string;
}

interface Offer {
  fact: InjectedFact;
  mention: Branch['mention'];
  /** 0 for its mention's first fact. */
  rank: number;
}

/**
 * K-BERT (Liu et al., 2020): the facts of a text's entities are spliced in as tokens that only their mention sees.
 * It has no parameters of its own. Unlike in the reference code, a fact never pushes out a token of the text.
 */
export class KBertBackbone extends PlainBackbone {
  readonly notes = { withKnowledge: 'received knowledge', factsLeftOut: 'had no room for some of their facts' };
  private framer?: Framer;

  constructor(
    encoder: Encoder,
    private readonly facts: SubjectFacts,
    override readonly settings: KBertSettings,
  ) {
    super(encoder);
  }

  override async sequences(frames: readonly Frame[], maxLength: number): Promise<SentenceTree[]> {
    // The windows of a long text share it.
    const texts = new Set(frames.flatMap(({ texts }) => texts));
    const mentions = new Map(Array.from(texts, (text) => [text, this.facts.mentions(text)]));
    const offers = frames.map((frame) =>
      frame.texts.flatMap((text, at) => this.offers(frame, at, mentions.get(text)!)),
    );
    const words = offers.flat().flatMap(({ fact }) => [fact.relation, fact.tail]);
    const idsOf = await this.tokenize(words, maxLength);

    return frames.map((frame, at) => {
      let room = maxLength - frame.ids.length;
      const branches = offers[at].map((offer) => ({
        ...offer,
        ids: [...idsOf.get(offer.fact.relation)!, ...idsOf.get(offer.fact.tail)!],
      }));
      // Every mention's first fact comes before any second one.
      const fitting = new Set<Branch>();
      for (const branch of branches.toSorted((a, b) => a.rank - b.rank)) {
        if (branch.ids.length > room) continue;
        room -= branch.ids.length;
        fitting.add(branch);
      }
      const kept = branches.filter((branch) => fitting.has(branch));
      const notes = [kept.length > 0 ? ['withKnowledge'] : [], kept.length < branches.length ? ['factsLeftOut'] : []];
      return { ...sentenceTree(frame, kept), notes: notes.flat(), explanation: kept.map(({ fact }) => fact) };
    });
  }

  override feeds(packer: Packer, trees: readonly SentenceTree[]): EncoderInputs {
    return treeInputs(packer, trees, this.settings);
  }

  /** The facts of each mention that the frame shows whole. A token that overlaps a mention is part of it. */
  private offers({ sources, texts }: Frame, text: number, mentions: readonly Mention[]): Offer[] {
    const tokens = sources.flatMap((source, token) => (source?.text === text ? [{ ...source, token }] : []));
    if (tokens.length === 0) return [];
    const [from, to] = [tokens[0].start, tokens.at(-1)!.end];
    return mentions.flatMap(({ start, end, entity }) => {
      if (start < from || end > to) return [];
      const covered = piecesIn(tokens, { start, end });
      if (covered.start === covered.end) return [];
      const mention = { start: tokens[covered.start].token, end: tokens[covered.end - 1].token + 1 };
      const subject = { text, start, end, mention: texts[text].slice(start, end), entity: this.facts.idOf(entity) };
      return this.facts.factsOf(entity).map((fact, rank) => ({ fact: { ...subject, ...fact }, mention, rank }));
    });
  }

  /** As words within a sentence, which RoBERTa tells by the space before them. */
  private async tokenize(words: readonly string[], maxLength: number): Promise<Map<string, number[]>> {
    const { tokenizer } = this.encoder;
    this.framer ??= await Framer.create(tokenizer, maxLength);
    const distinct = [...new Set(words)];
    const split = await this.framer.split(distinct.map((word) => ` ${word}`));
    // Before Chinese, SentencePiece makes a token of that space alone.
    const idsOf = (at: number): number[] =>
      split[at].pieces.map(({ id }) => id).filter((id) => tokenizer.tokenOf(id) !== WORD_START);
    return new Map(distinct.map((word, at) => [word, idsOf(at)]));
  }
}
