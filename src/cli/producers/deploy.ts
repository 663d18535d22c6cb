import { UsageError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import type { Request } from "../../protocol/requests.js";
import { formatSize, show } from "../../protocol/units.js";
import { partitionOfDeployment, readRow, registerDeployment, unregisterDeployment } from "../../store/deployments.js";
import { PartitionKeys } from "../../store/keys.js";
import { printable } from "../../support/printable.js";
import { printOutcome } from "../output.js";
import { asDriver, withStore } from "../session.js";
import type { Store } from "../session.js";
import { parseEnvironmentFlags } from "./environment.js";
import type { EnvironmentFlags } from "./environment.js";
import { inspectTasks } from "./inspect.js";
import { shortVersion } from "./list.js";

interface DeployFlags extends EnvironmentFlags {
  name: string;
  queue?: string;
  user?: string;
  partition?: string;
  keep: number;
  dryRun?: boolean;
  rollback?: string | true;
  remove?: boolean;
  json?: boolean;
}

async function queueOf({ redis, cluster }: Store, partition: string, name: string): Promise<string | undefined> {
  const keys = new PartitionKeys(cluster, partition);
  const [job] = (await readRow(redis, keys, "deployments", name)) ?? [];
  return job && (await readRow(redis, keys, "jobs", job))?.[0].queue;
}

async function ship(file: string, flags: DeployFlags): Promise<[data: object, text: string]> {
  const { name, keep, dryRun = false } = flags;
  const { bundle, tasks } = await inspectTasks(file, parseEnvironmentFlags(flags));
  const { hash } = bundle;
  if (!dryRun) {
    await withStore(async (store) => {
      const { redis, cluster } = store;
      const known = await partitionOfDeployment(redis, cluster, name);
      const partition = flags.partition ?? known ?? DEFAULT_PARTITION;
      const queue = flags.queue ?? (await queueOf(store, partition, name));
      const shipment = { modules: new Set([file]), bundle: Promise.resolve(bundle) };
      await asDriver(store, { partition, queue, user: flags.user, shipment }, async (scope) => {
        const home = await registerDeployment(redis, cluster, name, partition);
        if (home !== partition)
          throw new UsageError(`Deployment ${show(name)} is in partition ${show(home)}: remove it first to move it.`);
        await scope.ask({ op: "deploy", name, hash, tasks, keep });
      });
    });
  }
  const names = tasks.map(([task]) => task);
  const what = `${name}, version ${shortVersion(hash)} (${formatSize(bundle.bytes.length)}): ${names.join(", ")}`;
  return [{ name, version: hash, tasks: names, deployed: !dryRun }, `${dryRun ? "Would deploy" : "Deployed"} ${what}`];
}

function change({ name, rollback }: DeployFlags): Promise<[data: object, text: string]> {
  if (typeof rollback === "string" && !/^[0-9a-f]{6,64}$/.test(rollback)) {
    throw new UsageError(`--rollback takes a version as "heddle list deployments" shows it, not ${show(rollback)}.`);
  }
  return withStore(async (store) => {
    const { redis, cluster } = store;
    const partition = await partitionOfDeployment(redis, cluster, name);
    if (!partition) throw new UsageError(`There is no deployment ${show(name)}: see "heddle list deployments".`);
    const ask = (request: Request): Promise<unknown> => asDriver(store, { partition }, (scope) => scope.ask(request));
    if (rollback) {
      const version = (await ask({ op: "rollback", name, version: rollback === true ? null : rollback })) as string;
      return [{ name, version }, `Rolled ${name} back to version ${shortVersion(version)}`];
    }
    // A deploy that was cut short may have left its name alone.
    if (await queueOf(store, partition, name)) await ask({ op: "undeploy", name });
    await unregisterDeployment(redis, cluster, name);
    return [{ name, removed: true }, `Removed ${name}`];
  });
}

export async function deploy(file: string | undefined, flags: DeployFlags): Promise<number> {
  if ([file, flags.rollback, flags.remove].filter(Boolean).length !== 1) {
    throw new UsageError("Give one of a file, --rollback and --remove.");
  }
  if (!file && (flags.dryRun || flags.queue || flags.partition)) {
    throw new UsageError("--dry-run, --queue and --partition go with a file: leave them out.");
  }
  if (!file && (flags.env || flags.envFromNode || flags.package || flags.file)) {
    throw new UsageError("A version keeps its environment: leave out --env, --env-from-node, --package and --file.");
  }
  const [data, text] = await (file ? ship(file, flags) : change(flags));
  printOutcome(flags.json, data, () => printable(text));
  return 0;
}
