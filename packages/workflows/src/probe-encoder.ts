import { KgError, type JobControl } from 'keplm/core';
import { guessClozes, loadEncoder, type ClozeGuess } from 'keplm/encoder';
import { withDevice, type DeviceOptions } from 'keplm/engine';
import { fitAdapters, type AdapterProbe } from './k-adapter/probe';
import { readLama } from './lama';

export interface ProbeOptions extends DeviceOptions, JobControl, AdapterProbe {
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** A folder laid out as LAMA's. */
  data: string;
  /** Only the first facts of each relation. */
  limit?: number;
  /** Also return each sentence with its guess. */
  guesses?: boolean;
}

export interface ProbeScore {
  /** Those that were asked. */
  facts: number;
  /** Those whose answer is not one token of the vocabulary. */
  skipped: number;
  /** Precision at 1. Absent where no fact was asked. */
  p1?: number;
}

export interface RelationScore extends ProbeScore {
  corpus: string;
  relation: string;
  guesses?: (ClozeGuess & { sentence: string; answer: string })[];
}

/** Above a relation, `p1` is the mean over relations, as in LAMA. */
export interface ProbeResult extends ProbeScore {
  corpora: (ProbeScore & { corpus: string })[];
  relations: RelationScore[];
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
const mean = (values: number[]): number | undefined => (values.length > 0 ? sum(values) / values.length : undefined);

const together = (scores: ProbeScore[]): ProbeScore => ({
  facts: sum(scores.map(({ facts }) => facts)),
  skipped: sum(scores.map(({ skipped }) => skipped)),
  p1: mean(scores.flatMap(({ p1 }) => p1 ?? [])),
});

/** Measures how many facts a masked LM can complete. */
export async function probeEncoder(options: ProbeOptions): Promise<ProbeResult> {
  const lama = await readLama(options.data, options.limit);
  const encoder = await loadEncoder(options.encoder, options);
  const asked = lama.flatMap(({ clozes }) => clozes);
  const all = await withDevice(options, async (device) => {
    const states = await fitAdapters(encoder, options, device);
    return guessClozes(device, encoder, asked, { ...options, states });
  });
  let next = 0;
  const relations = lama.map(({ corpus, relation, clozes }): RelationScore => {
    const guesses = clozes.flatMap(({ before, answer, after }) => {
      const guess = all[next++];
      return guess ? [{ sentence: `${before}[MASK]${after}`, answer, ...guess }] : [];
    });
    const score = {
      facts: guesses.length,
      skipped: clozes.length - guesses.length,
      p1: mean(guesses.map(({ correct }) => +correct)),
    };
    return { corpus, relation, ...score, ...(options.guesses && { guesses }) };
  });
  if (!all.some(Boolean))
    throw new KgError(
      'KG_MISMATCH',
      "No answer is one token of the encoder's vocabulary",
      "Use an encoder for the facts' language",
    );
  const corpora = [...new Set(lama.map(({ corpus }) => corpus))].map((corpus) => ({
    corpus,
    ...together(relations.filter((relation) => relation.corpus === corpus)),
  }));
  return { ...together(relations), corpora, relations };
}
