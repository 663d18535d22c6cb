import { isPattern } from "../../protocol/paths.js";
import { MAX_TARGET_LIST_BYTES, parseTargetFile } from "../../config/target-file.js";
import type { ListChanges, TargetList } from "../../protocol/targets.js";
import { loadFile } from "../../config/user-file.js";
import { counted } from "../../protocol/format.js";
import { printOutcome } from "../output.js";
import { asDriver, withSession } from "../../cluster/admin/session.js";

export interface SourceFlags {
  source: string;
  partition: string;
}

/** The partition need not be there yet: its targets may come before its nodes. */
export function applyList(list: TargetList, { source, partition }: SourceFlags): Promise<ListChanges> {
  return withSession((session) =>
    asDriver(
      session,
      { partition },
      (scope) => scope.ask({ op: "applyTargets", source, list }) as Promise<ListChanges>,
    ),
  );
}

export function formatChanges({ added, changed, removed }: ListChanges): string {
  return `${added} added, ${changed} changed, ${removed} removed`;
}

export async function apply(path: string, flags: SourceFlags & { dryRun?: boolean; json?: boolean }): Promise<void> {
  const list = loadFile(path, "target file", MAX_TARGET_LIST_BYTES, ({ bytes }) => parseTargetFile(bytes));
  if (flags.dryRun) {
    const patterns = list.filter(([each]) => isPattern(each)).length;
    const targets = list.length - patterns;
    const found = `${counted(targets, "target")} and ${counted(patterns, "pattern")}`;
    printOutcome(flags.json, { targets, patterns }, () => `${path} is valid: ${found}. Nothing was applied.`);
  } else {
    const changes = await applyList(list, flags);
    printOutcome(flags.json, changes, () => `Applied ${path}: ${formatChanges(changes)}.`);
  }
}
