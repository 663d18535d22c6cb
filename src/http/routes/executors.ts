// A node's executors, which run every tenant's work.
import { z } from "zod";
import { ConnectionError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { KIB, show } from "../../protocol/units.js";
import { LONGEST_LOGS } from "../../protocol/usage.js";
import { Conflict, NotFound } from "../errors.js";
import { readExecutorLogs, tellNodes } from "../inspect/nodes.js";
import { route } from "../route.js";
import { limit, nodeName } from "./fields.js";

const TIMEOUT: Millis = 10_000;

export const EXECUTOR_ROUTES = [
  route("GET /api/nodes/:name/logs", "admin", {
    summary: "The end of what each executor of a node has printed",
    input: z.strictObject({
      name: nodeName,
      executor: z.coerce.number().int().min(1).optional().describe("Only the one with this process id."),
      bytes: limit(LONGEST_LOGS, 16 * KIB),
    }),
    async answer({ name, executor, bytes }, { inspector }) {
      const error = new ConnectionError(`Node ${show(name)} did not answer: see whether "heddle status" still has it.`);
      const wanted = { pid: executor ?? null, bytes };
      const logs = await readExecutorLogs(inspector.source, name, wanted, { timeout: TIMEOUT, error });
      if (executor === undefined || logs.length > 0) return logs;
      throw new NotFound(
        `Node ${show(name)} has no log of executor ${executor}: leave it out to see those that it has.`,
      );
    },
  }),
  route("POST /api/nodes/:name/restart", "admin", {
    summary: "Ends a node's idle executors, so that new ones start; refused while it has work",
    input: z.strictObject({ name: nodeName }),
    async answer({ name }, { inspector }) {
      const told = await tellNodes(inspector.source, name, { op: "restart" });
      if (told.attempts === 0) return told;
      throw new Conflict(
        `Node ${show(name)} still has work: drain it, and try again once its tasks and actors have ended.`,
      );
    },
  }),
];
