// Takes secrets out of spans, which the shipped code's exporter sends straight from the executor.
import type { Attributes, Span, SpanStatus } from "@opentelemetry/api";
import { ownSecrets, Secrets } from "../secrets.js";

/** Read before any task can change the environment. */
const VALUES = ownSecrets(process.env);
const secrets = VALUES.length > 0 ? new Secrets(VALUES) : undefined;
const masked = new WeakSet<object>();

/** What OpenTelemetry's SDK gives its exporters, as `ReadableSpan`. */
interface Exported {
  name?: string;
  status?: SpanStatus;
  attributes?: Attributes;
  events?: Exported[];
  links?: Exported[];
}

export function hideSecrets(text: string): string {
  return secrets?.hide(text) ?? text;
}

function mask(part: Exported): void {
  const { name, status, attributes = {}, events = [], links = [] } = part;
  const hide = (value: unknown): unknown => (typeof value === "string" ? hideSecrets(value) : value);
  if (name) part.name = hideSecrets(name);
  if (status?.message) part.status = { ...status, message: hideSecrets(status.message) };
  for (const [key, value] of Object.entries(attributes))
    Reflect.set(attributes, key, Array.isArray(value) ? value.map(hide) : hide(value));
  for (const inner of [...events, ...links]) mask(inner);
}

/** From now on each span of this one's class is masked as it ends: also the task's own, and those of instrumentations. */
export function maskSpansLike(span: Span): void {
  const prototype = Object.getPrototypeOf(span) as Span;
  if (!secrets || masked.has(prototype) || !("end" in prototype)) return;
  masked.add(prototype);
  const { end } = prototype;
  prototype.end = function (this: Span & Exported, time): void {
    mask(this);
    end.call(this, time);
  };
}
