// Trains a tokenizer in a process of its own, since the library draws its progress on stdout and cannot be told not to.
import { writeFileSync } from 'node:fs';
import { Tokenizer } from 'tokenizers';

const [definition, texts, out] = process.argv.slice(2);
const learner = Tokenizer.fromString(definition);
learner.train([texts]);
writeFileSync(out, JSON.stringify(Object.entries(learner.getVocab())));
