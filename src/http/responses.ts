// The type of each route's answer. The build makes their schemas from it, for the OpenAPI document.
import type { Caller } from "../protocol/access.js";
import type { Pending, ProducerAnswer } from "../protocol/submissions.js";
import type { FoundDump } from "../protocol/dumps.js";
import type { ListName, Rows } from "../protocol/lists.js";
import type { CheckReport, Status } from "../protocol/status.js";
import type { ExecutorLog } from "../protocol/usage.js";
import type { DeadLetterRow, DemandReport, Explanation, JobView, Page, Recorded, Span } from "../protocol/views.js";
import type { CauseGroup, Retried, RunRow, RunView } from "../protocol/runs.js";
import type { Point } from "../protocol/series.js";

export interface Failure {
  error: { code: string; message: string };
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
  lists: { [Name in ListName]: Page<Rows[Name]> };
  "GET /api/me": Caller & { cluster: string; isEmbedded: boolean };
  "GET /api/status": Status;
  "GET /api/jobs/:id": JobView;
  "GET /api/jobs/:id/trace": { traceEvents: object[] };
  "GET /api/timeline": Span[];
  "GET /api/explain/:id": Explanation;
  "GET /api/history/:topic": Page<Recorded>;
  "GET /api/runs": Page<RunRow>;
  "GET /api/failures": { groups: CauseGroup[]; isComplete: boolean };
  "GET /api/runs/:id": RunView;
  "POST /api/runs/:id/retry": { run: string };
  "POST /api/retry": Page<Retried>;
  "POST /api/runs/:id/cancel": { cancelled: boolean };
  "POST /api/deployments/:name/pause": { changed: boolean };
  "GET /api/series": Point[];
  "GET /api/check": { last: CheckReport | null };
  "GET /api/dead-letters/:id": DeadLetterRow;
  "POST /api/dead-letters/clear": { count: number };
  "POST /api/send": { sent: boolean };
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
