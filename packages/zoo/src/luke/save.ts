import { firstPosition, maskedLmName, parametersOf, writeModelFolder } from 'keplm/encoder';
import { EXTRA_QUERIES } from './attention';
import { ENTITY_VOCABULARY_FILE } from './load';
import { lukeTokenizerFiles, missingMarkers } from './markers';
import type { Luke } from './model';

interface Table {
  data: Float32Array;
  shape: number[];
}

const WORDS = 'embeddings.word_embeddings.weight';
const WORD_POSITIONS = 'embeddings.position_embeddings.weight';
const WORD_BIAS = 'cls.predictions.bias';

/** A copy with this many rows, of which any new ones are zero. The old ones begin at row `first`. */
function grown({ data, shape }: Table, rows: number, first = 0): Table {
  const width = data.length / shape[0];
  const copy = new Float32Array(rows * width);
  copy.set(data, first * width);
  return { data: copy, shape: shape.with(0, rows) };
}

function copyRow({ data, shape }: Table, from: number, to: number): void {
  const width = data.length / shape[0];
  data.copyWithin(to * width, from * width, (from + 1) * width);
}

/** transformers would make up random values for those that a file lacks. */
function addMissingQueries(tensors: Map<string, Table>): void {
  for (const [name, tensor] of [...tensors].filter(([name]) => name.includes('.self.query.')))
    for (const extra of EXTRA_QUERIES.map((role) => name.replace('query', role)))
      if (!tensors.has(extra)) tensors.set(extra, tensor);
}

/** As `LukeForMaskedLM` names them. It does not tie its word decoder, which is therefore written out. */
function maskedLmTensors(tensors: Map<string, Table>, { encoder }: Luke): [string, Table][] {
  const asRoberta = { ...encoder.bert.config, model_type: 'roberta' as const };
  const storedName = (name: string): string =>
    name.startsWith('entity_predictions.') ? name : maskedLmName(name, asRoberta).replace(/^roberta/, 'luke');
  return [
    ...Array.from(tensors, ([name, tensor]): [string, Table] => [storedName(name), tensor]),
    ['lm_head.decoder.weight', tensors.get(WORDS)!],
    ['lm_head.decoder.bias', tensors.get(WORD_BIAS)!],
  ];
}

/** Writes a Hugging Face folder: a `LukeForMaskedLM` if the model has both heads, and otherwise a `LukeModel`. */
export function saveLuke(luke: Luke, folder: string): Promise<void> {
  const { bert, tokenizer, pooler, maskedLmHead } = luke.encoder;
  const { vocabulary, entityWidth, entityAware } = luke.config;
  const heads = maskedLmHead && luke.head ? [maskedLmHead, luke.head] : [];
  const tensors = new Map<string, Table>(parametersOf(bert, luke, pooler, ...heads).map((each) => [each.name, each]));
  if (entityAware) addMissingQueries(tensors);

  // Pretraining never shows [MASK2], which therefore starts fine-tuning as [MASK].
  if (luke.head) {
    tensors.set(luke.table.name, grown(luke.table, vocabulary.size));
    copyRow(tensors.get(luke.table.name)!, vocabulary.rowOf('[MASK]'), vocabulary.rowOf('[MASK2]'));
  }

  const markers = missingMarkers(tokenizer);
  const words = Math.max(bert.config.vocab_size, tokenizer.size + markers.length);
  for (const name of [WORDS, WORD_BIAS].filter((name) => markers.length > 0 && tensors.has(name))) {
    tensors.set(name, grown(tensors.get(name)!, words));
    for (const { like, id } of markers) copyRow(tensors.get(name)!, like, id);
  }

  // LUKE's word positions begin after the padding id, as RoBERTa's do. BERT's table is moved down to there.
  const padding = Number(bert.config.pad_token_id ?? (bert.config.model_type === 'bert' ? 0 : 1));
  const shift = padding + 1 - firstPosition(bert.config);
  const positions = bert.config.max_position_embeddings + shift;
  tensors.set(WORD_POSITIONS, grown(tensors.get(WORD_POSITIONS)!, positions, shift));
  tensors.set(luke.positions.name, grown(luke.positions, positions));

  return writeModelFolder(folder, {
    tensors: heads.length > 0 ? maskedLmTensors(tensors, luke) : tensors,
    config: {
      ...bert.config,
      model_type: 'luke',
      architectures: [heads.length > 0 ? 'LukeForMaskedLM' : 'LukeModel'],
      vocab_size: words,
      pad_token_id: padding,
      max_position_embeddings: positions,
      entity_vocab_size: vocabulary.size,
      entity_emb_size: entityWidth,
      use_entity_aware_attention: entityAware,
    },
    texts: {
      ...lukeTokenizerFiles(tokenizer, markers),
      [ENTITY_VOCABULARY_FILE]: JSON.stringify(Object.fromEntries(vocabulary.rows)),
    },
  });
}
