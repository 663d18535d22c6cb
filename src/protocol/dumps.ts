import type { Millis } from "./ids.js";
import type { Dump } from "./views.js";

/** What a replica says of itself, for whoever debugs it. It has no values, arguments or secrets. */
export interface ReplicaDump {
  replica: string;
  at: Millis;
  version: string;
  node: string;
  pid: number;
  uptime: Millis;
  /** The time that its process has had on a CPU. */
  cpu: Millis;
  memory: NodeJS.MemoryUsage;
  settings: Record<string, unknown>;
  /** Those that it holds. One that is still being loaded has an error. */
  partitions: (Dump | { partition: string; error: string })[];
}

export interface FoundDump {
  replica: string;
  /** A `silent` replica lives but has not answered, and a `gone` one has ended. They have their last dump, if any. */
  state: "answered" | "silent" | "gone";
  dump: ReplicaDump | null;
}
