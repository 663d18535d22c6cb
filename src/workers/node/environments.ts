import type { Blob } from "../../protocol/messages.js";
import type { Log } from "../../support/log.js";
import type { Environment } from "../../support/settings.js";
import type { Report } from "../protocol.js";
import type { NodeConfig } from "./config.js";

/** How to start the executors of code that has a `runtimeEnv`. */
export interface Launch {
  env: Environment;
  cwd: string | undefined;
  /** Searched for packages ahead of the node's own. */
  installations: string[];
  /** The same without its secrets. */
  hide(text: string): string;
  hideIn(report: Report): Report;
}

/** The runtime environments of the code on a node. `folder` is theirs alone, and does not exist yet. */
export class Environments {
  constructor(
    readonly config: NodeConfig,
    readonly folder: string,
    readonly log: Log,
  ) {}

  /** Called for each job that uses the code, once its bundle is at `path`. A rejection fails the tasks that wait. */
  async prepare(_code: Blob, _path: string): Promise<void> {}

  /** Undefined for code that has no environment. */
  launchOf(_key: string): Launch | undefined {
    return undefined;
  }

  /** Once for each `prepare`, even one that has failed or is under way. */
  release(_key: string): void {}

  close(): void {}
}
