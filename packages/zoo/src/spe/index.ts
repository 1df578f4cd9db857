export { sentencesWithin } from './batches';
export { speMethod, type SpeBatch } from './method';
export { SPAN_ENCODERS_NAME } from './modules';
export { checkSpeSettings, LONGEST_QUEUE, SPE_DEFAULTS, type SpeSettings } from './settings';
