// Finds the trace that a call belongs to. The OpenTelemetry API is loaded only once user code has registered with it.
import { createRequire } from "node:module";
import type * as Api from "@opentelemetry/api";
import type { Call } from "../protocol/messages.js";
import { readTrace, type Trace } from "../protocol/trace.js";
import { currentTask } from "./context.js";

const REGISTRY = Symbol.for("opentelemetry.js.api.1");

interface Registry {
  trace?: Api.TracerProvider & { getDelegate?(): { forceFlush?(): Promise<void> } };
  context?: Api.ContextManager;
}

let loaded: typeof Api | undefined;

/** What all copies of the API share. It is read directly, since heddle's copy would ignore what an older one registered. */
export function registry(): Registry | undefined {
  return (globalThis as { [REGISTRY]?: Registry })[REGISTRY];
}

export function api(): typeof Api {
  return (loaded ??= createRequire(import.meta.url)("#vendor/opentelemetry-api.cjs") as typeof Api);
}

export function traceOf(span: Api.Span | undefined): Trace | undefined {
  if (!span) return undefined;
  const { traceId, spanId, traceFlags, traceState } = span.spanContext();
  const flags = traceFlags.toString(16).padStart(2, "0");
  return readTrace(`00-${traceId}-${spanId}-${flags}`.toLowerCase(), traceState?.serialize());
}

/** That of the active span, or else of the running task. */
export function currentTrace(): Trace | undefined {
  const active = registry()?.context?.active();
  return (active && traceOf(api().trace.getSpan(active))) ?? currentTask()?.trace;
}

/** Without a trace the field is left out, and so takes no bytes. */
export function traced(call: Call): Call {
  const trace = currentTrace();
  if (trace) call.trace = trace;
  return call;
}
