import type { Command } from 'commander';
import { registerExportTriples } from './export-triples';
import { registerDatasets, registerImport } from './import';
import { registerAudit } from './audit';
import { registerDoctor } from './doctor';
import { registerEncoder } from './encoder';
import { registerPretrain } from './pretrain';
import { registerProbe } from './probe';
import { registerExportOnnx } from './export-onnx';
import { registerEval } from './eval';
import { registerExportEmbeddings } from './export-embeddings';
import { registerPredict } from './predict';
import { registerTrain } from './train';
import { registerFinetune } from './finetune';
import { registerLink } from './link';
import { registerNeo4j } from './neo4j';
import { registerCompare } from './compare';
import { registerEasyNlp } from './easynlp';
import { registerQuery } from './query';
import { registerSplit } from './split';
import { registerWords } from './words';
import { registerExtract } from './extract';
import { registerReport } from './report';
import { registerServe } from './serve';

/** Each adds its commands to `kg`, in the order that `--help` shows. */
export const COMMANDS: ((program: Command) => void)[] = [
  registerImport,
  registerDatasets,
  registerQuery,
  registerSplit,
  registerAudit,
  registerExportTriples,
  registerTrain,
  registerEncoder,
  registerLink,
  registerWords,
  registerPretrain,
  registerFinetune,
  registerCompare,
  registerEasyNlp,
  registerProbe,
  registerExtract,
  registerEval,
  registerPredict,
  registerExportEmbeddings,
  registerExportOnnx,
  registerReport,
  registerServe,
  registerNeo4j,
  registerDoctor,
];
