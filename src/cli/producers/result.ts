import { currentScope } from "../../client/context.js";
import { lookup } from "../../client/durable.js";
import { inspect } from "../../client/objects.js";
import { fetchValues } from "../../client/reading.js";
import { failureJson } from "../../handlers/views/results.js";
import { DEFAULT_QUEUE } from "../../protocol/durable.js";
import { HeddleError, UsageError } from "../../protocol/errors.js";
import type { Millis, ObjectId } from "../../protocol/ids.js";
import { toJson } from "../../protocol/json.js";
import { show } from "../../protocol/units.js";
import { deploymentScope, scoped } from "../../state/durable.js";
import { listPartitions } from "../../store/cluster.js";
import { clusterKeys, PartitionKeys } from "../../store/keys.js";
import { pause } from "../../support/time.js";
import { printJsonLine } from "../output.js";
import { asDriver, withStore } from "../session.js";
import type { Store } from "../session.js";

/** How long a message that has just been published may take to show. */
const ARRIVAL = { waiting: 10_000, otherwise: 1000 };

interface ResultFlags {
  deployment?: string;
  queue?: string;
  wait?: boolean;
}

interface Home {
  partition: string;
  deployment: string | undefined;
}

async function findKey({ redis, cluster }: Store, key: string, { deployment, queue }: ResultFlags): Promise<Home[]> {
  const deployments = deployment ? [deployment] : queue ? [] : await redis.hkeys(clusterKeys(cluster).deployments);
  const homes: Home[] = [];
  for (const partition of await listPartitions(redis, cluster)) {
    const tickets = new PartitionKeys(cluster, partition).table("tickets");
    for (const name of deployment ? deployments : [undefined, ...deployments]) {
      const scope = name === undefined ? (queue ?? DEFAULT_QUEUE) : deploymentScope(name);
      if (await redis.hexists(tickets, scoped(scope, key))) homes.push({ partition, deployment: name });
    }
  }
  return homes;
}

async function answerOf(
  key: string,
  { deployment }: Home,
  wait: boolean,
): Promise<[answer: object, code: number] | undefined> {
  const ref = await lookup(key, { deployment });
  if (!ref) return undefined;
  const { state, attempt, progress } = await inspect(ref);
  if (!wait && state !== "done" && state !== "failed") return [{ key, state, attempt, progress }, 2];
  try {
    const [value] = await fetchValues(currentScope("result"), [ref.id as ObjectId], undefined, "bytes");
    return [{ key, ok: true, value: toJson(value) }, 0];
  } catch (error) {
    if (!(error instanceof HeddleError) || error.code === "CONNECTION") throw error;
    return [failureJson(key, { code: error.code, message: error.message }), 1];
  }
}

export function result(key: string, flags: ResultFlags): Promise<number> {
  const { wait = false, queue = DEFAULT_QUEUE } = flags;
  return withStore(async (store) => {
    const deadline: Millis = performance.now() + ARRIVAL[wait ? "waiting" : "otherwise"];
    let homes = await findKey(store, key, flags);
    for (; homes.length === 0 && performance.now() < deadline; homes = await findKey(store, key, flags))
      await pause(100);
    if (homes.length > 1) {
      const places = homes.map(({ deployment }) => (deployment ? `--deployment ${deployment}` : `--queue ${queue}`));
      throw new UsageError(`The key ${show(key)} is in several places: choose one of ${places.join(", ")}.`);
    }
    const [home] = homes;
    const found =
      home && (await asDriver(store, { partition: home.partition, queue }, () => answerOf(key, home, wait)));
    if (!found) {
      throw new UsageError(
        `The key ${show(key)} is unknown: it has expired, is still in a broker, or was refused ("heddle list dead-letters").`,
      );
    }
    printJsonLine(found[0]);
    return found[1];
  });
}
