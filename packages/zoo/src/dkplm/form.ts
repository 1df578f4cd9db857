// What differs between knowledge from a graph and knowledge from EasyNLP's files of vectors.
import type * as tf from '@tensorflow/tfjs';
import type { Document, Random } from 'keplm/core';
import type { Module } from 'keplm/encoder';
import type { HostTensor, Tensors } from 'keplm/engine';

/** The fixed sizes of a pass's feeds: its mentions, and all their tokens. */
export interface Slots {
  mentions: number;
  tokens: number;
}

export interface Injection<Fact> {
  fact: Fact;
  /** The mention's own. */
  tokenIds: number[];
}

/** The tokens to decode, each [targets]. */
export interface Targets {
  targets: HostTensor<Int32Array>;
  /** 0 for padding. */
  weights: HostTensor<Float32Array>;
}

/** The knowledge of one pass, inside a program. */
export interface Knowledge {
  /** [mentions, hidden]: what stands in for each mention's words. */
  pseudoTokens: tf.Tensor;
  /** The states of the mentions' tokens [tokens, hidden] to [targets, hidden]. `spans` [mentions, tokens] is 0 or 1. */
  decode(states: tf.Tensor, spans: tf.Tensor): tf.Tensor;
  /** [targets]: the training loss of each. */
  losses(decoded: tf.Tensor): tf.Tensor;
}

export interface KnowledgeForm<Fact, Feed extends Targets> extends Module {
  /** For each document, what to inject at each mention, if anything. */
  choose(documents: Document[], random: Random, heldOut: boolean): Promise<(Fact | undefined)[][]>;
  /** Also counts the tokens that the feed gives the encoder. */
  feed(injections: Injection<Fact>[], slots: Slots, random: Random): Promise<{ feed: Feed; encoded: number }>;
  read(feed: Tensors<Feed>): Knowledge;
  /** [targets, hidden] to [targets, vocabulary]. */
  logits(decoded: tf.Tensor): tf.Tensor;
  /** Whether the targets are other than the mention's own words, so that decoding them from plain text means something. */
  decodesOthers: boolean;
}
