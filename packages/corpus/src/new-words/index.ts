export {
  checkDiscoverySettings,
  discoverWords,
  DISCOVERY_DEFAULTS,
  type Discovery,
  type DiscoverySettings,
  type NewWord,
} from './discover';
export { readNames, readWordList, tidySpaces } from './word-list';
