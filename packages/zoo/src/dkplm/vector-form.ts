import * as tf from '@tensorflow/tfjs';
import type { Random } from 'keplm/core';
import type { VectorMention, VectorRows, VectorTable } from 'keplm/corpus';
import type { Encoder, MaskedLmHead } from 'keplm/encoder';
import { crossEntropy, hostTensor, type HostTensor } from 'keplm/engine';
import { paddedIndexes, paddedWeights } from '../shared';
import type { KnowledgeForm, Targets } from './form';
import { newLinear, WORD_DEVIATION } from './modules';

/** Of one width. */
export type VectorFiles = Record<keyof VectorRows, VectorTable>;

/** The mentions' rows of the two files, each [mentions, width]. */
export type VectorFeed = Targets & Record<keyof VectorRows, HostTensor<Float32Array>>;

function rootMeanSquare({ values }: VectorTable): number {
  return Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length);
}

/**
 * EasyNLP's form, repaired: a mention's words give way to A(e + r), of frozen vectors, and are decoded in place by the
 * masked-LM head from their states times A(r). The files hold no names, so the other entity cannot be decoded.
 */
export function vectorForm(
  { encoder, head, files }: { encoder: Encoder; head: MaskedLmHead; files: VectorFiles },
  random: Random,
): KnowledgeForm<VectorRows, VectorFeed> {
  const { width } = files.entity;
  const scale = Math.hypot(rootMeanSquare(files.entity), rootMeanSquare(files.relation)) || 1;
  const project = newLinear('knowledge', width, encoder.bert.config.hidden_size, random, WORD_DEVIATION / scale);
  return {
    parameters: project.parameters,
    decodesOthers: false,
    choose: async (documents) => documents.map(({ mentions }) => mentions.map(({ rows }: VectorMention) => rows)),
    async feed(injections, { mentions, tokens }) {
      const rowsOf = (file: keyof VectorRows): HostTensor<Float32Array> => {
        const data = new Float32Array(mentions * width);
        injections.forEach(({ fact }, at) =>
          data.set(files[file].values.subarray(fact[file] * width, (fact[file] + 1) * width), at * width),
        );
        return hostTensor(data, [mentions, width]);
      };
      const own = injections.flatMap(({ tokenIds }) => tokenIds);
      const targets = { targets: paddedIndexes(own, tokens), weights: paddedWeights(own.length, tokens) };
      return { feed: { ...targets, entity: rowsOf('entity'), relation: rowsOf('relation') }, encoded: 0 };
    },
    read: ({ entity, relation, targets }) => ({
      pseudoTokens: project.apply(tf.add(entity, relation)),
      decode: (states, spans) => tf.mul(states, tf.matMul(spans, project.apply(relation), true)),
      losses: (decoded) => crossEntropy(head.logits(decoded), targets),
    }),
    logits: (decoded) => head.logits(decoded),
  };
}
