export { Device, type Program, type TrainingProgram } from './device';
export { feedSize, hostTensor, type Feeds, type HostData, type HostTensor, type Tensors } from './host-tensor';
export { openDevice, withDevice, type DeviceOptions } from './open-device';
export { crossEntropy, pickCells, replaceCells, summedCrossEntropy } from './ops/cells';
export { pairwiseDistance, vectorLength, type Distance } from './ops/distances';
export { dropout, gelu, layerNorm, linear, unitVectors } from './ops/layers';
export { stopGradient, withGradient } from './ops/with-gradient';
export { Optimizer, OPTIMIZERS, optimizerStateSizes, type OptimizerSettings } from './optimizer';
export { Parameter, type ParameterOptions } from './parameter';
export type { LossWeights } from './pass';
export { ReferenceDevice } from './reference-device';
export {
  SafetensorsFile,
  writeAtomically,
  writeSafetensors,
  type StoredTensor,
  type StreamedTensor,
  type TensorEntry,
} from './safetensors';
export { repeatRows } from './ops/repeat-rows';
export { sumAcrossRanks } from './ops/sum-across-ranks';
export { runningSums } from './ops/running-sums';
export { exportOnnx } from './onnx/export';
