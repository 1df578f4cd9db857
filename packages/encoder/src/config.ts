import { InputError, KgError } from 'keplm/core';

/** By `model_type`: how the names of transformers' classes begin. */
export const ARCHITECTURES = { bert: 'Bert', roberta: 'Roberta', 'xlm-roberta': 'XLMRoberta' };

/** A Hugging Face `config.json`. Fields that we do not use are kept, and saved again. */
export interface EncoderConfig {
  model_type: keyof typeof ARCHITECTURES;
  vocab_size: number;
  hidden_size: number;
  num_hidden_layers: number;
  num_attention_heads: number;
  intermediate_size: number;
  max_position_embeddings: number;
  type_vocab_size: number;
  layer_norm_eps: number;
  hidden_dropout_prob: number;
  attention_probs_dropout_prob: number;
  /**
   * The method, such as `entity-bert`, whose own files lie beside the weights. Loading drops it, so that an encoder
   * saved without those files does not claim them. Whatever loads and saves them sets it again.
   */
  keplm_parts?: string;
  [other: string]: unknown;
}

/** What transformers assumes for a field that a file leaves out. */
export const BERT_BASE: EncoderConfig = {
  model_type: 'bert',
  vocab_size: 30522,
  hidden_size: 768,
  num_hidden_layers: 12,
  num_attention_heads: 12,
  intermediate_size: 3072,
  max_position_embeddings: 512,
  type_vocab_size: 2,
  layer_norm_eps: 1e-12,
  hidden_dropout_prob: 0.1,
  attention_probs_dropout_prob: 0.1,
};
const LUKE_WORDS = 50267;

/** Any other value of these would load without complaint, and compute something else than the model's authors did. */
const SUPPORTED: Record<string, unknown[]> = {
  model_type: Object.keys(ARCHITECTURES),
  hidden_act: ['gelu'],
  position_embedding_type: ['absolute'],
  is_decoder: [false],
};

/** The row of the position table for a text's first token. RoBERTa keeps those up to its padding id for padding. */
export const firstPosition = ({ model_type: type, pad_token_id: padding }: EncoderConfig): number =>
  type === 'bert' ? 0 : Number(padding ?? 1) + 1;

/** The fields of the model that reads the words. */
function wordFields(stored: Record<string, unknown>): Record<string, unknown> {
  // Outside its pretraining, EasyNLP's DKPLM is a plain BERT.
  if (stored.model_type === 'dkplm') return { ...stored, model_type: 'bert' };
  if (stored.model_type !== 'luke') return stored;
  // Given no entity, LUKE is RoBERTa.
  const { entity_vocab_size, entity_emb_size, use_entity_aware_attention, ...words } = stored;
  return { vocab_size: LUKE_WORDS, ...words, model_type: 'roberta' };
}

export function checkConfig(stored: Record<string, unknown>, file: string, encoderName: string): EncoderConfig {
  const fields = wordFields(stored);
  for (const [name, supported] of Object.entries(SUPPORTED)) {
    if (supported.includes(fields[name] ?? supported[0])) continue;
    throw new KgError(
      'KG_UNSUPPORTED',
      `The encoder "${encoderName}" has ${name} ${JSON.stringify(fields[name])}, and only ${supported.join(' or ')} is supported`,
      'Use a BERT, RoBERTa or XLM-RoBERTa encoder, such as sentence-transformers/all-MiniLM-L6-v2',
    );
  }
  const config = { ...BERT_BASE, ...fields };
  delete config.keplm_parts;
  const invalid = (problem: string): InputError => new InputError({ file }, problem, "Restore the model's own file");
  for (const [name, example] of Object.entries(BERT_BASE)) {
    if (typeof example !== 'number') continue;
    const value = config[name];
    const valid =
      typeof value === 'number' && (example < 1 ? value >= 0 && value < 1 : Number.isInteger(value) && value > 0);
    if (!valid) throw invalid(`${name} cannot be ${JSON.stringify(value)}`);
  }
  if (config.hidden_size % config.num_attention_heads !== 0)
    throw invalid('hidden_size is no multiple of num_attention_heads');
  return config;
}
