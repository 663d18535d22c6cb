import { context, createTraceState, trace } from "@opentelemetry/api";

export const TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736";
export const SPAN_ID = "00f067aa0ba902b7";
export const GIVEN = [`00-${TRACE_ID}-${SPAN_ID}-01`, "a=1,b=2"];

/** Calls `fn` with that span active. */
export function inTrace(fn) {
  const span = { traceId: TRACE_ID, spanId: SPAN_ID, traceFlags: 1, traceState: createTraceState(GIVEN[1]) };
  return context.with(trace.setSpanContext(context.active(), span), fn);
}
