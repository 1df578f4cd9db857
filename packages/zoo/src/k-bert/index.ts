export { KBertBackbone, type InjectedFact, type KBertSettings } from './backbone';
export { sentenceTree, treeInputs, type Branch, type SentenceTree, type TreeAblations } from './sentence-tree';
export { SubjectFacts, type KnowledgeQuery } from './subject-facts';
