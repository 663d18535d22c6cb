// A route, said once: the server, its guards and the OpenAPI document are all made from these.
import type { FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import type { Caller, Role } from "../protocol/access.js";
import type { Inspector, Who } from "./inspector.js";
import type { Services } from "./services.js";

export type { Caller, Role };

export interface Context {
  inspector: Inspector;
  services: Services;
  caller: Caller;
  /** The caller as the inspector takes them. */
  who: Who;
  /** The id of this process's replica; undefined for an embedded cluster. */
  replica: string | undefined;
  /** For what is not answered with JSON. */
  reply: FastifyReply;
  request: FastifyRequest;
  /** Aborts when the caller has gone. */
  closed: AbortSignal;
  /** For an answer that takes long: throws if the caller would no longer be let in. */
  checkToken(): Promise<void>;
}

export interface Route<Input extends z.ZodType = z.ZodType, Output = unknown> {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** With parameters as `:name`. */
  path: string;
  /** The least that may call it; null for a probe, which needs no token. */
  role: Role | null;
  summary: string;
  /** The path's parameters together with the query, or for POST and PUT the body. */
  input: Input;
  /** The JSON Schema of a producer's message, for a route that reads one itself. Its `input` is then in the query. */
  body?: () => object;
  /** Of its answer, if that is not JSON. */
  contentType?: string;
  answer(input: z.infer<Input>, context: Context): Promise<Output>;
}

export function route<Input extends z.ZodType, Output>(described: Route<Input, Output>): Route<Input, Output> {
  return described;
}
