import { plainAmounts } from "../../protocol/resources.js";
import type { Dump } from "../../protocol/views.js";
import { firstFew } from "../../state/lists.js";
import { tableOf } from "../../state/stored.js";
import type { InspectTables } from "./state.js";

const SHOWN = 500;

export function dumpOf(tables: InspectTables): Dump {
  const { setup, now, memory, meters } = tables;
  return {
    partition: setup.partition,
    now,
    rows: Object.fromEntries(tables.features.tableNames.map((name) => [name, tableOf(tables, name).size])),
    tasks: tables.taskCounts,
    lanes: firstFew(tables.backlog, SHOWN).map(({ job, shape, ready, allocations }) => ({
      job: job.id,
      shape: shape.key,
      ready,
      allocations,
      capable: shape.capable.size,
      roomy: shape.roomy.size,
    })),
    senders: firstFew(tables.senders.values(), SHOWN).map(
      ({ id, heardAt, handled, sent, confirmed, unreadWeight }) => ({
        id,
        silentFor: tables.heardUpTo - Math.max(heardAt, tables.listeningSince),
        handled,
        sent,
        unreadBytes: unreadWeight,
        unconfirmedOrders: tables.nodes.has(id) ? sent - confirmed : 0,
      }),
    ),
    reservations: firstFew(tables.reservations, SHOWN).map(({ node, demand, until }) => ({
      node: node?.profile.name ?? null,
      resources: plainAmounts(demand),
      until,
    })),
    redisMemory: { used: memory.used, limit: memory.limit < Infinity ? memory.limit : null },
    meters,
  };
}
