// What the methods that pretrain on linked documents share.
export { chunksOf } from './chunks';
export { averageOver, MASKED, paddedIndexes, paddedWeights, poolSpans, roundUp, spanShares } from './feeds';
export { heldOutSums, isRight } from './held-out';
export { maskOutside, packWindows, passShapeOf, type PackedWindows } from './passes';
export { Proposal, sampledSoftmax, type Negatives } from './sampled-softmax';
export { SideFile } from './side-file';
export { epochsOver, type LinkedMethod, type LinkedSettings, type List } from './steps';
export { tokenizeWindows, windowsWithin, type TokenMention, type TokenWindow } from './windows';
