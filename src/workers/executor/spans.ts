// Gives each attempt a span, if the shipped code has registered a tracer provider.
import type { Context, Span, TracerProvider } from "@opentelemetry/api";
import { api, registry, traceOf } from "../../client/tracing.js";
import { messageOf } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { traceHeaders, type Trace } from "../../protocol/trace.js";
import { parseDuration } from "../../protocol/units.js";
import { settingOrDefault } from "../../config/settings.js";
import { within } from "../../support/time.js";
import type { Ending } from "../protocol.js";
import type { Attempt } from "./attempt.js";
import { hideSecrets, maskSpansLike } from "./span-masking.js";

/** How long an exporter that was slow or failed is not waited for. */
const FLUSH_PAUSE: Millis = 60_000;

let flushesFrom: Millis = 0;

function contextOf(trace: Trace | undefined): Context {
  const { ROOT_CONTEXT, createTraceState, trace: spans } = api();
  const { traceparent, tracestate } = traceHeaders(trace);
  if (!traceparent) return ROOT_CONTEXT;
  const [, traceId = "", spanId = "", flags = ""] = traceparent.split("-");
  const traceState = tracestate ? createTraceState(tracestate) : undefined;
  const traceFlags = parseInt(flags, 16);
  return spans.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags, traceState, isRemote: true });
}

function startSpan(provider: TracerProvider, { spec, assignment, job, nodeName }: Attempt, parent: Context): Span {
  const attributes = {
    "heddle.task.id": assignment.task,
    "heddle.task.attempt": assignment.number,
    "heddle.job.id": job,
    "heddle.node.name": nodeName,
  };
  return provider.getTracer("heddle").startSpan(spec.name, { kind: api().SpanKind.CONSUMER, attributes }, parent);
}

/** An executor is killed as soon as its job ends, so spans have to be out before the attempt's report. */
export async function flushSpans(): Promise<void> {
  const provider = registry()?.trace?.getDelegate?.();
  if (!provider?.forceFlush || performance.now() < flushesFrom) return;
  const timeout = settingOrDefault(process.env, "HEDDLE_TRACE_FLUSH_TIMEOUT", parseDuration);
  if (timeout === 0) return;
  const flushed = provider.forceFlush().then(() => true);
  if (await within(timeout, flushed).catch(() => false)) return;
  flushesFrom = performance.now() + FLUSH_PAUSE;
  console.warn(
    "The exporter of spans is slow or failing, so tasks do not wait for it for a minute: check its address.",
  );
}

/** Runs all of an attempt, or an actor's constructor, which has no ending if it succeeds. */
export function inSpan<Result extends Ending | undefined>(
  attempt: Attempt,
  run: () => Result | Promise<Result>,
): Result | Promise<Result> {
  const registered = registry();
  if (!registered?.trace) return run();
  const parent = contextOf(attempt.trace);
  const span = startSpan(registered.trace, attempt, parent);
  maskSpansLike(span);
  attempt.trace = traceOf(span) ?? attempt.trace;
  const end = (message: string | undefined): void => {
    if (message !== undefined) span.setStatus({ code: api().SpanStatusCode.ERROR, message: hideSecrets(message) });
    if (span.isRecording() && !attempt.spec.life) attempt.cleanups.push(flushSpans);
    span.end();
  };
  const finish = (ending: Result): Result => {
    if (attempt.isStopped) end(messageOf(attempt.signal.reason));
    else end(ending?.type === "failed" ? ending.failure.error.message : undefined);
    return ending;
  };
  const fail = (error: unknown): never => {
    end(messageOf(error));
    throw error;
  };
  let result: Result | Promise<Result>;
  try {
    result = registered.context ? registered.context.with(api().trace.setSpan(parent, span), run) : run();
  } catch (error) {
    return fail(error);
  }
  return result instanceof Promise ? result.then(finish, fail) : finish(result);
}
