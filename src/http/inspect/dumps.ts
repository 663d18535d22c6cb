import type { FoundDump } from "../../protocol/dumps.js";
import type { Millis } from "../../protocol/ids.js";
import { describeProcess } from "../../replica/dumps/describe.js";
import { DUMP_PATIENCE, DumpStore } from "../../store/dumps.js";
import type { Inspector } from "./inspector.js";

/** Of every replica, leader or not. An embedded cluster stands for one. */
export async function gatherDumps(inspector: Inspector, patience: Millis = DUMP_PATIENCE): Promise<FoundDump[]> {
  const { services, cluster } = inspector.source;
  const names = await inspector.source.partitions();
  if (services) return new DumpStore(services.redis, cluster).gather(patience);
  const partitions = await Promise.all(names.map((name) => inspector.ask(name, { op: "dump" }, null)));
  const dump = { replica: cluster, at: Date.now(), ...describeProcess(), settings: {}, partitions };
  return [{ replica: cluster, state: "answered", dump }];
}
