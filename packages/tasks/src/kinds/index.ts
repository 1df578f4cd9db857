import { InputError, KgError, notFound } from 'keplm/core';
import { flagOf } from 'keplm/trainer';
import { openSource, type ReadRequest } from '../files/source';
import type { TaskSettings } from '../settings';
import type { Example, TaskKind } from '../task';
import { choice } from './choice';
import { classify } from './classify';
import { fewShot } from './few-shot';
import { relation, type } from './mentions';
import { spanTag } from './span-tag';
import { mrcTag } from './mrc-tag';
import { docRelation } from './doc-relation';
import { joint } from './joint';
import { qa } from './qa';
import { rank } from './rank';
import { tag } from './tag';

/** Each task's heads by name, the default first. */
const TASKS: Record<string, Record<string, TaskKind>> = {
  classify: { linear: classify },
  rank: { linear: rank },
  tag: { bio: tag, span: spanTag, mrc: mrcTag },
  type: { linear: type },
  relation: { linear: relation, prototype: fewShot },
  'doc-relation': { bilinear: docRelation },
  joint: { span: joint },
  choice: { linear: choice },
  qa: { linear: qa },
};

const ALL_KINDS = Object.values(TASKS).flatMap((heads) => Object.values(heads));

/** The kind that the settings ask for. */
export function taskKindOf({ task, head, ways }: Pick<TaskSettings, 'task' | 'head' | 'ways'>): TaskKind {
  const pick = <Of>(what: string, name: string, known: Record<string, Of>): Of => {
    if (Object.hasOwn(known, name)) return known[name];
    const { problem, remedy } = notFound(what, name, Object.keys(known), `Use ${Object.keys(known).join(', ')}`);
    throw new KgError('KG_USAGE', problem, remedy);
  };
  const heads = pick('task', task, TASKS);
  return pick('head', head ?? (ways !== undefined && heads.prototype ? 'prototype' : Object.keys(heads)[0]), heads);
}

/** Refuses a setting that is for another task. */
export function checkTaken(kind: TaskKind, given: Partial<TaskSettings>): void {
  const foreign = ALL_KINDS.flatMap(({ takes }) => takes).find(
    (name) => given[name] !== undefined && !kind.takes.includes(name),
  );
  if (foreign) throw new KgError('KG_USAGE', `${flagOf(foreign)} does not apply to this task`, 'Leave it out');
}

/** A file with no example is an error. */
export async function readExamples(kind: TaskKind, path: string, request: ReadRequest): Promise<Example[]> {
  const source = await openSource(path, request);
  const examples = await kind.read(source);
  if (examples.length === 0) throw new InputError({ file: source.file }, 'this file holds no example', 'Give another');
  return examples;
}
