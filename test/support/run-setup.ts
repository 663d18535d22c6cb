// Gives a run a temporary folder of its own, and fails the run if it leaves a process or one of heddle's folders.
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import type { TestProject } from "vitest/node";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { until } from "./waiting.js";

/** Those that have inherited the folder, or one inside it, whoever their parent is by now. */
function processesOf(folder) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      if (!Number(pid) || !readFileSync(`/proc/${pid}/environ`, "utf8").includes(`TMPDIR=${folder}`)) return [];
      return [`process ${pid}: ${readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ")}`];
    } catch {
      return []; // It has ended, or is another user's.
    }
  });
}

export default function setup({ vitest }: TestProject) {
  const folder = claimFolder(undefined, "run");
  // The install tests run as another user, in a folder inside it.
  chmodSync(folder.path, 0o711);
  process.env.TMPDIR = folder.path;
  // The tests' thousands of processes stay on loopback, and with this each would first parse every root certificate.
  delete process.env.NODE_EXTRA_CA_CERTS;
  const leftovers = () => [
    ...processesOf(folder.path),
    ...readdirSync(folder.path).filter((name) => /^heddle-(?!logs-)/.test(name)),
  ];

  // A teardown would come before those of the projects, whose services still run then.
  vitest.onClose(async () => {
    await until(() => leftovers().length === 0, 8000).catch(() => {
      console.error(`The tests have left these behind:\n${leftovers().join("\n")}`);
      process.exitCode = 1;
    });
    await folder.release();
  });
}
