// A route, said once: the server, its guards and the OpenAPI document are all made from these.
import type { FastifyReply } from "fastify";
import type { z } from "zod";
import type { Viewer } from "../protocol/access.js";
import type { Inspector, Who } from "./inspector.js";

export const ROLES = ["view", "submit", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Caller extends Viewer {
  role: Role;
}

export interface Context {
  inspector: Inspector;
  caller: Caller;
  /** The caller as the inspector takes them. */
  who: Who;
  /** The id of this process's replica; undefined for an embedded cluster. */
  replica: string | undefined;
  /** For what is not answered with JSON. */
  reply: FastifyReply;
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
  answer(input: z.infer<Input>, context: Context): Promise<Output>;
}

export function route<Input extends z.ZodType, Output>(described: Route<Input, Output>): Route<Input, Output> {
  return described;
}
