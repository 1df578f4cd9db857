import { usualLearningRate, type Encoder } from 'keplm/encoder';
import { adapterShape, type AdapterShape, type CourseSettings, type LinkedSettings } from 'keplm/zoo';

export const RUN_KIND = 'k-adapter';

export const CONTROLS = ['untrained', 'multi-task', 'linear'] as const;

export interface KAdapterSettings extends CourseSettings {
  /** The names of the kinds that are learnt. */
  knowledge: string[];
  /** In place of a pretrained adapter: a random one, training of the encoder itself, or only the head. */
  control?: (typeof CONTROLS)[number];
  taps?: number[];
  adapterWidth?: number;
  adapterDepth?: number;
  /** Train on this many examples of each kind, chosen at random. */
  limit?: number;
}

type Asked = Partial<KAdapterSettings>;

/** A lone linear layer's loss is convex, and bears a far higher rate than a transformer's. */
const LINEAR_RATE = 0.01;

export const trainsAdapter = ({ control }: Asked): boolean => control === undefined || control === 'untrained';

export const shapeOf = ({ bert }: Encoder, { taps, adapterWidth: width, adapterDepth: depth }: Asked): AdapterShape =>
  adapterShape(bert.config, { taps, width, depth });

/** Those that differ from the defaults of all pretraining on documents. */
export function defaultSettings(
  encoder: Encoder,
  asked: Asked,
): Omit<KAdapterSettings, keyof LinkedSettings> & Pick<KAdapterSettings, 'dropout' | 'lr' | 'batchTokens'> {
  const { hidden_size: hidden, hidden_dropout_prob: ownDropout } = encoder.bert.config;
  const shared = { knowledge: [], batchTokens: 2048, headRate: 1 };
  if (asked.control === 'linear') return { ...shared, lr: LINEAR_RATE, dropout: 0 };
  if (asked.control === 'multi-task')
    return { ...shared, lr: usualLearningRate(hidden) / 2, headRate: 10, dropout: ownDropout };
  const { taps, width, depth } = shapeOf(encoder, asked);
  return { ...shared, taps, adapterWidth: width, adapterDepth: depth, lr: usualLearningRate(width), dropout: 0.1 };
}
