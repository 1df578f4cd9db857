import * as tf from '@tensorflow/tfjs';
import { range } from 'keplm/core';
import { Linear, parametersOf, randomize } from 'keplm/encoder';
import { dropout, hostTensor, type HostTensor } from 'keplm/engine';
import type { Head, Placed, TaskParts } from '../task';
import type { Loss } from './losses';

export interface RowLayout<Data> {
  /** States that are joined to make a row. 1 by default. */
  arity?: number;
  /** Which of an item's states, `arity` for each row. By default each in turn. */
  picks?(item: Placed<Data>): ArrayLike<number>;
}

type Picks = { picks: HostTensor<Int32Array> };

/** The half of a head that makes rows of states: [slots.rows, arity * width]. */
export function joinedStates<Data>({
  arity = 1,
  picks = ({ rows }) => range(arity * rows),
}: RowLayout<Data>): Pick<Head<Data, Picks>, 'feeds' | 'outputs'> {
  return {
    feeds(items, slots) {
      const all = new Int32Array(slots.rows * arity);
      for (const item of items)
        all.set(
          Int32Array.from(picks(item), (state) => item.firstRead + state),
          item.firstRow * arity,
        );
      return { picks: hostTensor(all) };
    },
    outputs: (states, feeds) => tf.reshape(tf.gather(states, feeds.picks), [-1, arity * states.shape[1]!]),
  };
}

export interface LinearHeadOptions<Data> extends RowLayout<Data> {
  outputs: number;
  loss: Loss<Data>;
  /** Begin with BERT's tanh layer for the first token, from the encoder's own where it has one. */
  pooled?: boolean;
}

/** Dropout and a linear layer on each row. */
export function linearHead<Data>(
  { backbone, settings, random }: TaskParts,
  { outputs, loss, pooled, ...layout }: LinearHeadOptions<Data>,
): Head<Data, Picks> {
  const { bert, pooler: pretrained } = backbone.encoder;
  const width = (layout.arity ?? 1) * backbone.width;
  const pooler = pooled ? new Linear('head.pooler', width, width) : undefined;
  const classifier = new Linear('head.classifier', width, outputs, { rateScale: settings.headRate });
  const parameters = parametersOf(pooler, classifier);
  randomize({ parameters }, random);
  if (pretrained && width === bert.config.hidden_size)
    pooler?.parameters.forEach(({ data }, at) => data.set(pretrained.parameters[at].data));
  const rows = joinedStates(layout);
  return {
    ...loss,
    parameters,
    feeds: rows.feeds,
    outputs(states, feeds) {
      const features = rows.outputs(states, feeds);
      return classifier.apply(dropout(pooler ? tf.tanh(pooler.apply(features)) : features, bert.dropout.hidden));
    },
  };
}
