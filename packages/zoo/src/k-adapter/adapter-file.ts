// An adapter on disk: a safetensors file of its own weights, whose header says what they are and what they belong to.
import { createHash } from 'node:crypto';
import { InputError, KgError } from 'keplm/core';
import type { Bert, Module } from 'keplm/encoder';
import { SafetensorsFile, writeSafetensors, type Parameter } from 'keplm/engine';
import { Adapter, adapterShape, type AdapterShape } from './adapter';

const FORMAT_VERSION = 1;

export interface AdapterRecord {
  /** Absent on an adapter that had no pretraining. */
  knowledge?: string;
  /** `name` is the encoder as it was given, for messages. */
  backbone: { name: string; fingerprint: string };
}

interface Header extends AdapterRecord, AdapterShape {
  formatVersion: number;
}

/** Of the values alone, so it is the same however a model was named or stored. */
export function weightsFingerprint({ parameters }: Module): string {
  const hash = createHash('sha256');
  for (const { data } of parameters) hash.update(data);
  return hash.digest('hex').slice(0, 16);
}

const storedName = (adapter: Adapter, { name }: Parameter): string => name.slice(adapter.name.length + 1);

export function saveAdapter(path: string, adapter: Adapter, record: AdapterRecord): Promise<void> {
  const header: Header = { formatVersion: FORMAT_VERSION, ...record, ...adapter.shape };
  const tensors = adapter.parameters.map((parameter) => [storedName(adapter, parameter), parameter] as const);
  return writeSafetensors(path, tensors, { adapter: JSON.stringify(header) });
}

function headerOf({ path, metadata }: SafetensorsFile): Header {
  const notAdapter = (cause?: unknown): InputError =>
    new InputError({ file: path }, 'this is not an adapter', 'Give a run of kg pretrain k-adapter', { cause });
  let header: Header;
  try {
    header = { ...JSON.parse(metadata.adapter) };
  } catch (cause) {
    throw notAdapter(cause);
  }
  if (header.formatVersion > FORMAT_VERSION) {
    const problem = `The adapter ${path} has format version ${header.formatVersion}, and this keplm reads up to ${FORMAT_VERSION}`;
    throw new KgError('KG_UNSUPPORTED', problem, 'Upgrade keplm');
  }
  if (!header.backbone || !Array.isArray(header.taps) || !Number.isInteger(header.heads)) throw notAdapter();
  return header;
}

/** Refuses an adapter that was trained beside other weights than `bert`'s, whose states would mean nothing to it. */
export function loadAdapter(path: string, bert: Bert, name = 'adapter'): Promise<AdapterRecord & { adapter: Adapter }> {
  return SafetensorsFile.use(path, async (file) => {
    const { knowledge, backbone, ...shape } = headerOf(file);
    const fingerprint = weightsFingerprint(bert);
    if (backbone.fingerprint !== fingerprint)
      throw new KgError(
        'KG_MISMATCH',
        `The adapter ${path} belongs to the encoder "${backbone.name}" (fingerprint ${backbone.fingerprint}, not ${fingerprint})`,
        'Give that as --encoder, or pretrain an adapter for this one',
      );
    const adapter = new Adapter(name, bert.config, adapterShape(bert.config, shape));
    for (const parameter of adapter.parameters) await file.readInto(storedName(adapter, parameter), parameter.data);
    return { knowledge, backbone, adapter };
  });
}
