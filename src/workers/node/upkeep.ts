import type { Order } from "../../protocol/frames.js";
import type { NodeMessage } from "../../protocol/messages.js";
import type { Usage } from "../../protocol/usage.js";
import type { NodeConfig } from "./config.js";
import type { Pool } from "./pool.js";

export interface UpkeepParts {
  config: NodeConfig;
  pool: Pool;
  cacheUse(): Usage["cache"];
  tell(message: NodeMessage): void;
}

/** Reports the node's use, and carries out what operators ask about its executors. */
export class Upkeep {
  constructor(readonly parts: UpkeepParts) {}

  obey(_order: Extract<Order, { type: "restart" | "logs" }>): void {}

  close(): void {}
}
