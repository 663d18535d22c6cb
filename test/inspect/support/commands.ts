import { expect } from "vitest";

/** Runs a command that must succeed and print no control character but line breaks and tabs. */
export async function run(cluster, ...args) {
  const { code, stdout, stderr } = await cluster.heddle(args).ended;
  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n\t]/u);
  return stdout;
}

export const json = async (cluster, ...args) => JSON.parse(await run(cluster, ...args, "--json"));

export async function refusal(cluster, ...args) {
  const { code, stderr } = await cluster.heddle(args).ended;
  expect(code).toBe(1);
  return stderr;
}

/** The address of a replica that was started with `--http`. */
export const urlOf = async (scheduler) => (await scheduler.printed(/http:\/\/127\.0\.0\.1:\d+/))[0];
