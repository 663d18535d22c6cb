import { pathToFileURL } from "node:url";
import { declaredTasks } from "../../client/tasks/declared.js";
import { installLoader } from "../../loader/install.js";
import type { CodeSetup } from "../protocol.js";
import { contentsOf, type Contents } from "./stored-bundle.js";

type Failure = { thrown: unknown } | undefined;

/** The shipped modules of an executor, and which tasks are lost to one that threw on import. */
export class Code {
  private readonly outcomes = new Map<string, Failure>();
  private firstFailure: Failure;

  async load({ entries, bundle, loader }: CodeSetup): Promise<void> {
    let contents: Contents = entries.map(([path, tasks]) => [tasks, () => import(pathToFileURL(path).href)]);
    await this.run([], async () => {
      if (bundle || entries.length > 0) await installLoader(loader);
      if (bundle) contents = await contentsOf(bundle);
    });
    for (const [tasks, load] of contents) await this.run(tasks, load);
  }

  get isWhole(): boolean {
    return this.firstFailure === undefined;
  }

  /** A task that no module accounts for may be one that a failed module did not get to. */
  failureOf(task: string): Failure {
    return this.outcomes.has(task) ? this.outcomes.get(task) : this.firstFailure;
  }

  /** Whether every executor of this code can run the task, or say why not. */
  has(task: string): boolean {
    return this.outcomes.has(task) || this.firstFailure !== undefined;
  }

  private async run(tasks: string[], load: () => unknown): Promise<void> {
    const before = declaredTasks.names().length;
    try {
      await load();
      for (const task of [...tasks, ...declaredTasks.names().slice(before)]) this.outcomes.set(task, undefined);
    } catch (thrown) {
      this.firstFailure ??= { thrown };
      for (const task of tasks) this.outcomes.set(task, { thrown });
    }
  }
}
