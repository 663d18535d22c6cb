// A cluster's `heddle` commands, run to their end.
import { expect } from "vitest";

/** Gives what it printed, or throws its complaint. It may print no control character but line breaks and tabs. */
export async function outputOf(command) {
  const { code, stdout, stderr } = await command.ended;
  expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n\t]/u);
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

export const succeed = (cluster, ...args) => outputOf(cluster.heddle(args));

export const json = async (cluster, ...args) => JSON.parse(await succeed(cluster, ...args, "--json"));

export const listed = (cluster, what) => json(cluster, "list", what);

export async function refusal(cluster, ...args) {
  const { code, stderr } = await cluster.heddle(args).ended;
  expect(code).toBe(1);
  return stderr;
}
