import * as tf from '@tensorflow/tfjs';
import { KgError, type Random } from 'keplm/core';
import type { LongTail } from 'keplm/corpus';
import { parametersOf, type Encoder } from 'keplm/encoder';
import type { Device } from 'keplm/engine';
import { detectMentions } from './detect';
import type { FactSource, MentionFact } from './facts';
import type { KnowledgeForm } from './form';
import { DECODED_TOKENS, decodedTokensOf, graphFeed, type GraphFeed } from './graph-feed';
import { SemanticImportance } from './importance';
import { AttentivePool, newLinear, Projection, WORD_DEVIATION } from './modules';
import { Proposal, sampledSoftmax } from '../shared';
import type { DkplmSettings } from './settings';

/** How many long-tail entities give a name each to the negatives' distribution. */
const SAMPLED_NAMES = 20_000;

/** The mention as TransE would have it: the tail less the relation for a head, the head plus it for a tail. */
export const translate = (other: tf.Tensor, relation: tf.Tensor, signs: tf.Tensor): tf.Tensor =>
  tf.add(other, tf.mul(relation, signs));

export interface GraphParts {
  encoder: Encoder;
  facts: FactSource;
  longTail: LongTail;
  settings: DkplmSettings;
  device: Device;
}

function sampleNames(longTail: LongTail, facts: FactSource, random: Random): string[] {
  const names: string[] = [];
  for (const { entity } of longTail.entities()) {
    if (names.push(facts.draw(entity, random)?.other ?? '') === SAMPLED_NAMES) break;
  }
  if (names.length > 0) return names;
  throw new KgError(
    'KG_BAD_INPUT',
    'The text mentions no rare entity that has a training fact',
    'Check the links with kg link, add --common-words for a lexicon such as WordNet or HowNet, or raise --max-frequency',
  );
}

/** The paper's form: the shared encoder reads the fact's names, and the other entity's name is decoded. */
export async function graphForm(
  { encoder, facts, longTail, settings, device }: GraphParts,
  random: Random,
): Promise<KnowledgeForm<MentionFact, GraphFeed>> {
  const { bert, tokenizer } = encoder;
  const hidden = bert.config.hidden_size;
  const pool = new AttentivePool(hidden, random);
  const [asEntity, asRelation, asMention] = ['entity', 'relation', 'mention'].map(
    (name) => new Projection(name, bert.config, random),
  );
  const toWord = newLinear('pseudo_token', 2 * hidden, hidden, random, WORD_DEVIATION);
  const decoder = newLinear('decoder', hidden, hidden, random);

  const importance = SemanticImportance.of(encoder, device, settings);
  const trainedFacts = settings.shuffleGraph ? facts.shuffled(random) : facts;
  const length = encoder.maxLength(undefined, settings.descriptionLength);
  const names = await tokenizer.encode(sampleNames(longTail, trainedFacts, random), length);
  const proposal = new Proposal(
    bert.config.vocab_size,
    names.flatMap((name) => decodedTokensOf(name, tokenizer)),
  );
  const feedParts = { tokenizer, length, proposal, negatives: settings.negatives };

  return {
    parameters: parametersOf(pool, asEntity, asRelation, asMention, toWord, decoder),
    decodesOthers: true,
    // The control is asked the same, true, questions as the model that it is compared with.
    choose: async (documents, random, heldOut) =>
      (heldOut ? facts : trainedFacts).drawFor(await detectMentions(documents, longTail, importance), random),
    feed: (injections, slots, random) =>
      graphFeed(
        injections.map(({ fact }) => fact),
        slots,
        feedParts,
        random,
      ),
    read({ texts, members, signs, places, targets, negatives }) {
      const [other, relationName, description] = tf.split(pool.apply(bert.encode(texts), members), 3); // [mentions, hidden]
      const relation = asRelation.apply(relationName);
      const meaning = translate(asEntity.apply(other), relation, signs);
      return {
        pseudoTokens: toWord.apply(tf.tanh(tf.concat([meaning, description], 1))),
        decode(states, spans) {
          let state = asMention.apply(pool.apply(states, spans));
          const steps = Array.from(
            { length: DECODED_TOKENS },
            () => (state = tf.tanh(decoder.apply(tf.mul(state, relation)))),
          );
          return tf.gather(tf.concat(steps), places);
        },
        losses: (decoded) => sampledSoftmax(decoded, bert.words, targets, negatives),
      };
    },
    logits: (decoded) => tf.matMul(decoded, bert.words.read(), false, true),
  };
}
