// A request's parameters, query and body, as its route takes them.
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { UsageError } from "../protocol/errors.js";
import { messageText, parseExactly } from "../protocol/producers/producer.js";
import { clip } from "../protocol/units.js";
import type { Route } from "./route.js";

/** Undefined if it has no body. */
export function jsonOf({ body }: FastifyRequest): unknown {
  return body instanceof Uint8Array && body.length > 0 ? parseExactly(messageText(body)) : undefined;
}

export function hasInputInBody({ method, body }: Route): boolean {
  return (method === "POST" || method === "PUT") && !body;
}

function invalid(path: string, problem: string): UsageError {
  return new UsageError(`${clip(`${path || "The request"}: ${problem}`, 500)}. See /api/openapi.json.`);
}

function fieldsOf(route: Route, request: FastifyRequest): object {
  if (!hasInputInBody(route)) return request.query as object;
  // Passing over `?undo=true` would do the opposite of what was meant.
  const [stray] = Object.keys(request.query as object);
  if (stray !== undefined) throw invalid(stray, "this route takes its fields in a JSON body, not in the query");
  const json = jsonOf(request) ?? {};
  if (typeof json !== "object" || Array.isArray(json)) throw invalid("The body", "it must be a JSON object");
  return json;
}

export function inputOf(route: Route, request: FastifyRequest): unknown {
  const { data, error } = route.input.safeParse({ ...fieldsOf(route, request), ...(request.params as object) });
  const [issue] = error?.issues ?? [];
  if (issue) throw invalid(z.core.toDotPath(issue.path), issue.message);
  return data;
}
