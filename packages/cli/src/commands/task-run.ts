import type { Command } from 'commander';

/** Whether `kg finetune` wrote the folder. */
export const isTaskRun = async (folder: string): Promise<boolean> => folder === '';

export const withTaskEvalOptions = (command: Command): Command => command;
export const withTaskPredictOptions = (command: Command): Command => command;

export const evalTaskRun = async (run: string, command: Command): Promise<void> => void [run, command];
export const predictTaskRun = async (run: string, command: Command): Promise<void> => void [run, command];
