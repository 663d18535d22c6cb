// A key's answer, wherever the key is.
import { currentScope } from "../../client/context.js";
import { lookup } from "../../client/submissions.js";
import { inspect } from "../../client/objects/objects.js";
import { fetchValues } from "../../client/objects/reading.js";
import { failureJson } from "../../features/submissions/results.js";
import { DEFAULT_QUEUE, type ProducerAnswer } from "../../protocol/submissions.js";
import { HeddleError, UsageError } from "../../protocol/errors.js";
import type { Millis, ObjectId } from "../../protocol/ids.js";
import { toJson } from "../../protocol/values/json.js";
import { show } from "../../protocol/units.js";
import { unpackRow } from "../../protocol/wire/wire.js";
import { packHashes, ticketHash } from "../../features/submissions/archives.js";
import { deploymentScope, scoped } from "../../state/scopes.js";
import type { StoredRows } from "../../core.js";
import { listPartitions } from "../../store/cluster.js";
import { partitionOfKey } from "../../store/deployments.js";
import { clusterKeys, PartitionKeys } from "../../store/keys.js";
import { pause } from "../../support/time.js";
import { asDriver, type Session, withSession } from "./session.js";

/** How long a message that has just been published may take to show. */
const ARRIVAL = { waiting: 10_000, otherwise: 1000 };

interface ResultOptions {
  deployment?: string;
  queue?: string;
  wait?: boolean;
}

/** It has `ok` once the work has ended. */
type Answer = Record<string, unknown> | ProducerAnswer;

interface KeyLocation {
  partition: string;
  deployment: string | undefined;
}

async function findKey(
  { redis, cluster }: Session,
  key: string,
  { deployment, queue }: ResultOptions,
): Promise<KeyLocation[]> {
  const deployments = deployment
    ? [deployment]
    : queue
      ? []
      : await redis.hkeys(clusterKeys(redis, cluster).deployments);
  const locations: KeyLocation[] = [];
  for (const partition of await listPartitions(redis, cluster)) {
    const keys = new PartitionKeys(cluster, partition);
    const archives = (await redis.hvalsBuffer(keys.table("archives"))).map(
      (row) => unpackRow(row) as StoredRows["archives"],
    );
    for (const name of deployment ? deployments : [undefined, ...deployments]) {
      const scope = name === undefined ? (queue ?? DEFAULT_QUEUE) : deploymentScope(name);
      const id = scoped(scope, key);
      const hash = packHashes([ticketHash(id)]);
      const isArchived = archives.some(([, hashes]) => Buffer.from(hashes).includes(Buffer.from(hash)));
      if (isArchived || (await redis.hexists(keys.table("tickets"), id)))
        locations.push({ partition, deployment: name });
    }
  }
  // A deployment that was moved may have the key in its earlier partition too.
  const { deployment: name } = locations[0] ?? {};
  if (locations.length < 2 || !name || locations.some((each) => each.deployment !== name)) return locations;
  const own = await partitionOfKey(redis, cluster, name, key);
  return [locations.find(({ partition }) => partition === own) ?? (locations[0] as KeyLocation)];
}

async function answerOf(key: string, { deployment }: KeyLocation, wait: boolean): Promise<Answer | undefined> {
  const ref = await lookup(key, { deployment });
  if (!ref) return undefined;
  const { state, attempt, progress } = await inspect(ref);
  if (!wait && state !== "done" && state !== "failed") return { key, state, attempt, progress };
  try {
    const [value] = await fetchValues(currentScope("result"), [ref.id as ObjectId], undefined, {
      files: "bytes",
      asData: true,
    });
    return { key, ok: true, value: toJson(value) };
  } catch (error) {
    if (!(error instanceof HeddleError) || error.code === "CONNECTION") throw error;
    return failureJson(key, { code: error.code, message: error.message });
  }
}

export function findResult(key: string, options: ResultOptions): Promise<Answer> {
  const { wait = false, queue = DEFAULT_QUEUE } = options;
  return withSession(async (session) => {
    const deadline: Millis = performance.now() + ARRIVAL[wait ? "waiting" : "otherwise"];
    let locations = await findKey(session, key, options);
    for (; locations.length === 0 && performance.now() < deadline; locations = await findKey(session, key, options))
      await pause(100);
    if (locations.length > 1) {
      const places = locations.map(({ deployment }) =>
        deployment ? `--deployment ${deployment}` : `--queue ${queue}`,
      );
      throw new UsageError(`The key ${show(key)} is in several places: choose one of ${places.join(", ")}.`);
    }
    const [location] = locations;
    const found =
      location &&
      (await asDriver(session, { partition: location.partition, queue }, () => answerOf(key, location, wait)));
    if (found) return found;
    throw new UsageError(
      `The key ${show(key)} is unknown: it has expired, is still in a broker, or was refused ("heddle list dead-letters").`,
    );
  });
}
