import { KgError, silentReporter } from 'keplm/core';
import {
  biEncoderMemory,
  biEncoderMethod,
  checkBiEncoderSettings,
  defaultBiEncoderSettings,
  EntityTexts,
  type BiEncoderSettings,
} from 'keplm/description-encoders';
import { claimMemory } from 'keplm/trainer';
import { Corpus } from './corpus';
import { pretrainOnGraph, type GraphPretrainingOptions, type GraphPretrainingResult } from './graph-pretraining';

export type KeplerOptions = GraphPretrainingOptions<Omit<BiEncoderSettings, 'passVectors'>> & {
  /** Masked-LM text, a document a line. Without it, the texts of training entities serve. */
  corpus?: string;
};
export type ContrastiveOptions = Omit<KeplerOptions, 'variant' | 'paper' | 'pool' | 'loss' | 'negatives'>;
export type KeplerResult = GraphPretrainingResult<BiEncoderSettings>;

export function pretrainKepler(options: KeplerOptions): Promise<KeplerResult> {
  const { variant, corpus } = options;
  if (variant === 'wiki' && corpus === undefined)
    throw new KgError(
      'KG_USAGE',
      'The wiki variant does masked LM on ordinary text',
      'Give --corpus, or --variant only-desc',
    );
  if (variant === 'only-desc' && corpus !== undefined)
    throw new KgError('KG_USAGE', 'The only-desc variant would not read the corpus', 'Leave out one of them');
  return pretrainBiEncoder('kepler', corpus === undefined ? 'only-desc' : 'wiki', options);
}

export const pretrainContrastive = (options: ContrastiveOptions): Promise<KeplerResult> =>
  pretrainBiEncoder('contrastive', 'contrastive', options);

function pretrainBiEncoder(
  kind: string,
  usualVariant: BiEncoderSettings['variant'],
  { corpus: path, ...options }: KeplerOptions,
): Promise<KeplerResult> {
  const { reporter = silentReporter } = options;
  const trainWith = (corpus?: Corpus): Promise<KeplerResult> =>
    pretrainOnGraph<BiEncoderSettings>(options, {
      kind,
      sizedForRanks: true,
      corpusFingerprint: corpus?.fingerprint,
      defaults: (encoder, graph, given) =>
        defaultBiEncoderSettings(encoder, graph, { ...given, variant: given.variant ?? usualVariant }),
      check(encoder, graph, settings: BiEncoderSettings) {
        if (corpus && settings.mlmShare === 0)
          throw new KgError(
            'KG_USAGE',
            'With no masked LM the corpus would not be read',
            'Leave it out, or give --mlm-share',
          );
        checkBiEncoderSettings(settings, encoder.bert.config.hidden_size);
        claimMemory(
          biEncoderMemory(encoder, graph, settings),
          'Lower --pass-tokens or --batch-size, or use a smaller encoder',
          reporter,
        );
      },
      entityTexts: (graph) => new EntityTexts(graph.entities),
      method: (encoder, graph, run, device) => biEncoderMethod({ encoder, graph, corpus }, run, device, options),
    });
  return path === undefined ? trainWith() : Corpus.use({ corpus: path }, options, trainWith);
}
