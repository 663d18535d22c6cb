// The type of each route's answer. `scripts/responses.ts` makes responses.json from it, for the OpenAPI document.
import type { Caller } from "../protocol/access.js";
import type { Pending, ProducerAnswer } from "../protocol/durable.js";
import type { FoundDump } from "../protocol/dumps.js";
import type { Millis } from "../protocol/ids.js";
import type { Status } from "../protocol/status.js";
import type { ExecutorLog } from "../protocol/usage.js";
import type { Explanation, JobView, Page, Rows } from "../protocol/views.js";
import type { DemandReport } from "./demand.js";
import type { Recorded } from "./history.js";
import type { Span } from "./timeline.js";

export interface Failure {
  error: { code: string; message: string };
}

export interface DeadLetterRow {
  id: string;
  at: Millis;
  broker: "amqp" | "bullmq";
  key: string | null;
  reason: string;
  size: number;
  /** The start of its text; null if it is not text, or so large that it is in S3. */
  message: string | null;
}

interface NodesTold {
  nodes: number;
  attempts: number;
}

interface MinimumSet {
  user: string;
  shapes: number;
}

/** Each route that answers with JSON is here. */
export interface Responses {
  failure: Failure;
  "GET /api/me": Caller & { cluster: string; isEmbedded: boolean };
  "GET /api/status": Status;
  "GET /api/jobs": Page<Rows["jobs"]>;
  "GET /api/tasks": Page<Rows["tasks"]>;
  "GET /api/objects": Page<Rows["objects"]>;
  "GET /api/nodes": Page<Rows["nodes"]>;
  "GET /api/executors": Page<Rows["executors"]>;
  "GET /api/actors": Page<Rows["actors"]>;
  "GET /api/groups": Page<Rows["groups"]>;
  "GET /api/queues": Page<Rows["queues"]>;
  "GET /api/targets": Page<Rows["targets"]>;
  "GET /api/sweeps": Page<Rows["sweeps"]>;
  "GET /api/deployments": Page<Rows["deployments"]>;
  "GET /api/schedules": Page<Rows["schedules"]>;
  "GET /api/jobs/:id": JobView;
  "GET /api/jobs/:id/trace": { traceEvents: object[] };
  "GET /api/timeline": Span[];
  "GET /api/explain/:id": Explanation;
  "GET /api/history/:topic": Page<Recorded>;
  "POST /api/cancel/:id": { cancelled: boolean };
  "POST /api/nodes/:name/drain": NodesTold;
  "POST /api/nodes/:name/restart": NodesTold;
  "GET /api/nodes/:name/logs": ExecutorLog[];
  "POST /api/submit": ProducerAnswer;
  "POST /api/submit 202": Pending;
  "GET /api/results/:deployment/:key": ProducerAnswer;
  "GET /api/results/:deployment/:key 202": Pending;
  "GET /api/demand": DemandReport;
  "PUT /api/demand/minimum": MinimumSet;
  "DELETE /api/demand/minimum": MinimumSet;
  "GET /api/dump": FoundDump[];
  "GET /api/openapi.json": { openapi: string };
  "GET /healthz": { ok: true };
  "GET /readyz": { ok: true };
  "GET /api/dead-letters": Page<DeadLetterRow>;
  "POST /api/dead-letters/:id/resend": { resent: true };
  "DELETE /api/dead-letters/:id": { discarded: true };
}
