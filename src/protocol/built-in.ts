// The tasks that every executor has. No user's task has such a name.
const PREFIX = "heddle:";

export type BuiltIn =
  "export" | "digest" | "list" | "split" | "program" | "concat" | "folder" | "pick" | "entries" | "download" | "upload";

/** `detail` tells calls apart in logs, and in estimates of how long they take. */
export function builtInName(task: BuiltIn, detail?: string): string {
  return `${PREFIX}${task}${detail ? ` ${detail.replace(/\p{Cc}/gu, "?").slice(0, 100)}` : ""}`;
}

export function builtInOf(name: string): BuiltIn | undefined {
  return name.startsWith(PREFIX) ? (name.slice(PREFIX.length).split(" ", 1)[0] as BuiltIn) : undefined;
}

/** What a `program` task is told. Its inputs and `stdin` are its further arguments. */
export interface ProgramCall {
  argv: string[];
  env: [name: string, value: string][];
  inputs: string[];
  /** A folder's path ends with a slash. */
  outputs: string[];
}
