// Parameters have BERT's names whatever the architecture. These translate from and to the names in files.
import type { EncoderConfig } from '../config';

/** The parts of the masked-LM head, as BERT and as RoBERTa call them. The last is the head's own bias. */
const HEAD_NAMES = [
  ['cls.predictions.transform.dense.', 'lm_head.dense.'],
  ['cls.predictions.transform.LayerNorm.', 'lm_head.layer_norm.'],
  ['cls.predictions.', 'lm_head.'],
];

/** A model with a head prefixes the encoder's names, EasyNLP prefixes those, and old models say gamma and beta. */
export function plainName(stored: string): string {
  const name = stored
    .replace(/^(backbone\.)?((ro)?berta?\.|luke\.)?/, '')
    .replace(/\.gamma$/, '.weight')
    .replace(/\.beta$/, '.bias');
  return HEAD_NAMES.reduce((renamed, [bert, roberta]) => renamed.replace(roberta, bert), name);
}

/** A parameter's name in a model that has the masked-LM head. */
export function maskedLmName(name: string, { model_type: type }: EncoderConfig): string {
  if (!name.startsWith('cls.')) return `${type === 'bert' ? 'bert' : 'roberta'}.${name}`;
  return type === 'bert' ? name : HEAD_NAMES.reduce((renamed, [bert, roberta]) => renamed.replace(bert, roberta), name);
}
