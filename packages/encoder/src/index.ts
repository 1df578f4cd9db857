export { Bert, maskBiasOf, type EncoderInputs, type StackOptions } from './bert';
export { guessClozes, type Cloze, type ClozeGuess, type ClozeOptions } from './cloze';
export { firstPosition, type EncoderConfig } from './config';
export { Embedder, type TextList } from './embedder';
export { Encoder, usualLearningRate } from './encoder';
export {
  HeadLayout,
  Layer,
  QueryKeyValue,
  type AttentionContext,
  type AttentionProjection,
  type LayerOutputs,
} from './layer';
export { loadEncoder, readEncoderConfig, readJson, withEncoderFiles, withModelTensors } from './load';
export { MaskedLmHead, maskPassages, maskTokens, type MaskedBatch } from './masked-lm';
export { maskedLmMemory, trainingMemory } from './memory';
export { LayerNorm, Linear, parametersOf, randomize, type Module } from './modules';
export { encoderToOnnx } from './onnx';
export {
  inferenceShape,
  packAll,
  Packer,
  packTightly,
  slotsFor,
  type BatchShape,
  type PackedBatch,
  type Span,
} from './packing';
export { encodePooled, pooledBatch, slotsOf, type PooledBatch, type Pooling } from './pooling';
export { saveEncoder, writeModelFolder } from './save';
export { Tokenizer, type AlignedTokens, type TextInput, type Tokens } from './tokenizer';
export { trainTokenizer, wholeToken, wordPieceTokenizer } from './vocabulary';
export { maskedLmName } from './weights/names';
export type { ModelTensors } from './weights/read-weights';
