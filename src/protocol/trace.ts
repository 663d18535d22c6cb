// W3C Trace Context, as it travels with a call.

/** A valid `traceparent` of version 00, and right behind it the `tracestate`, if there is one. */
export type Trace = string & { readonly __brand: "Trace" };

const PARENT_LENGTH = 55;
/** What the standard asks everyone to pass on, and the entries that it has dropped first. */
const LONGEST_STATE = 512;
const LONG_ENTRY = 128;
const MOST_ENTRIES = 32;
const PARENT = /^(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?$/;
const ENTRY = /^[a-z0-9][a-z0-9_*/@-]{0,255}=[ -+\--<>-~]{1,256}$/;

export const TRACE_PATTERN = /^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}[ -~]{0,512}$/;

function readState(text: string): string {
  const entries = text.split(",").flatMap((entry) => entry.trim() || []);
  if (entries.length > MOST_ENTRIES || !entries.every((entry) => ENTRY.test(entry))) return "";
  while (entries.join().length > LONGEST_STATE) {
    // With no long entry, -1 takes the last.
    const long = entries.findLastIndex((entry) => entry.length > LONG_ENTRY);
    entries.splice(long, 1);
  }
  return entries.join();
}

/** Undefined for a malformed `traceparent`, which the standard says to ignore. A malformed `tracestate` is left out. */
export function readTrace(traceparent: unknown, tracestate?: unknown): Trace | undefined {
  if (typeof traceparent !== "string") return undefined;
  const [, version, trace, span, flags, more] = PARENT.exec(traceparent.trim()) ?? [];
  // Only a later version may have more fields.
  if (!version || (version === "00" && more)) return undefined;
  return `00-${trace}-${span}-${flags}${typeof tracestate === "string" ? readState(tracestate) : ""}` as Trace;
}

/** The trace in a producer's message or in its headers. */
export function traceIn(carrier: unknown): Trace | undefined {
  const { traceparent, tracestate } = Object(carrier) as Record<string, unknown>;
  return readTrace(traceparent, tracestate);
}

export function traceHeaders(trace: Trace | undefined): Record<"traceparent" | "tracestate", string | undefined> {
  return { traceparent: trace?.slice(0, PARENT_LENGTH), tracestate: trace?.slice(PARENT_LENGTH) || undefined };
}
