import type { Order } from "../../protocol/frames.js";
import type { Millis } from "../../protocol/ids.js";
import type { NodeMessage } from "../../protocol/messages.js";
import { USAGE_INTERVAL } from "../../protocol/usage.js";
import type { Usage } from "../../protocol/usage.js";
import type { NodeConfig } from "./config.js";
import { Machine } from "./machine.js";
import type { Pool } from "./pool.js";

/** Long enough for the rates to mean something. */
const FIRST_REPORT: Millis = 250;

interface UpkeepParts {
  config: NodeConfig;
  pool: Pool;
  cacheUse(): Usage["cache"];
  tell(message: NodeMessage): void;
  /** How long what it last sent has gone unacknowledged. */
  waited(): Millis;
}

/** Reports the node's use, and carries out what operators ask about its executors. */
export class Upkeep {
  private readonly machine: Machine;
  private timer = setTimeout(() => this.tick(), FIRST_REPORT).unref();

  constructor(private readonly parts: UpkeepParts) {
    this.machine = new Machine(parts.config.folder);
  }

  obey(order: Extract<Order, { type: "restart" | "logs" }>): void {
    const { config, pool, tell } = this.parts;
    if (order.type === "restart") pool.restart();
    else tell({ type: "logs", address: order.address, logs: config.logs.read(order.pid, order.bytes) });
  }

  close(): void {
    clearTimeout(this.timer);
  }

  private tick(): void {
    const { config, pool, cacheUse, tell, waited } = this.parts;
    this.timer = setTimeout(() => this.tick(), USAGE_INTERVAL).unref();
    config.logs.expire();
    const executors = pool.survey();
    // During an outage they would only pile up.
    if (waited() > USAGE_INTERVAL / 2) return;
    tell({ type: "usage", usage: { ...this.machine.measure(), cache: cacheUse(), executors } });
  }
}
