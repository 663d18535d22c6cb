// A route, said once: the server, its guards and the OpenAPI document are all made from these.
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import type { Caller, Role } from "../protocol/access.js";
import type { Inspector, Who } from "./inspect/inspector.js";
import type { Responses } from "./responses.js";
import type { RouteServices } from "./services.js";

export interface Context {
  inspector: Inspector;
  services: RouteServices;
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

/** What `responses.ts` says that a route answers, with 200 or with 202. */
type Answer<Line extends string> = Line extends keyof Responses
  ? Responses[Line | Extract<`${Line} 202`, keyof Responses>]
  : unknown;

/** Without an `input`, the route takes no parameters. */
export function route<Line extends `${Route["method"]} /${string}`, Input extends z.ZodType>(
  line: Line,
  role: Route["role"],
  rest: Omit<Route<Input, Answer<Line>>, "method" | "path" | "role" | "input"> & { input?: Input },
): Route {
  const [method, path] = line.split(" ") as [Route["method"], string];
  return { method, path, role, input: z.strictObject({}), ...rest };
}
