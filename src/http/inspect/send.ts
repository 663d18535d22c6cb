// An operator's message to a workflow.
import { RejectedError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { parseMessage } from "../../protocol/producers/producer.js";
import { DEFAULT_QUEUE } from "../../protocol/submissions.js";
import { show } from "../../protocol/units.js";
import { partitionOfKey } from "../../store/deployments.js";
import type { Inspector } from "./inspector.js";

export interface Sent {
  key: string;
  name: string;
  /** JSON, with the forms of a producer's message. */
  value?: unknown;
  id?: string | undefined;
  deployment?: string | undefined;
  queue?: string | undefined;
  partition?: string | undefined;
}

async function partitionFor({ source }: Inspector, { deployment, key, partition }: Sent): Promise<string> {
  if (!source.services) return partition ?? ((await source.partitions())[0] as string);
  const own = deployment && (await partitionOfKey(source.services.redis, source.cluster, deployment, key));
  if (own && partition && own !== partition)
    throw new RejectedError(`The key ${show(key)} belongs in partition ${show(own)}: name no partition.`);
  return own || partition || DEFAULT_PARTITION;
}

/** False if the key's run has ended. */
export async function sendTo(inspector: Inspector, sent: Sent): Promise<boolean> {
  const { key, name, value, id, deployment = null, queue = DEFAULT_QUEUE } = sent;
  const { steps } = parseMessage({ deployment: deployment ?? "any", key, send: name, value, id });
  const question = {
    op: "send",
    queue,
    key,
    deployment,
    name,
    id: id ?? null,
    bytes: steps[0]?.args as Uint8Array,
  } as const;
  const answer = await inspector.ask(await inspector.partition(await partitionFor(inspector, sent)), question, null);
  if (typeof answer === "object") throw new RejectedError(answer.rejected);
  return answer;
}
