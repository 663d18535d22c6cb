import type { AddressInfo } from "node:net";
import { userInfo } from "node:os";
import { fileURLToPath } from "node:url";
import fastifyStatic from "@fastify/static";
import Fastify from "fastify";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { HeddleError, messageOf, UsageError } from "../protocol/errors.js";
import { clip } from "../protocol/thrown.js";
import type { Log } from "../support/log.js";
import { Forbidden, NotFound, Unauthorized } from "./errors.js";
import { Inspector } from "./inspector.js";
import type { Caller, Route } from "./route.js";
import { ROUTES } from "./routes/index.js";
import type { Source } from "./source.js";

/** Through the package's root, so that it also holds from `src/`. */
const DASHBOARD = fileURLToPath(new URL("../../dist/dashboard", import.meta.url));

export interface HttpOptions {
  host: string;
  port: number;
  source: Source;
  replica: string | undefined;
  log: Log;
}

export interface HttpServer {
  url: string;
  close(): Promise<void>;
}

function statusCodeOf(error: unknown): number {
  if (error instanceof Unauthorized) return 401;
  if (error instanceof Forbidden) return 403;
  if (error instanceof NotFound) return 404;
  if (error instanceof HeddleError) return error.code === "CONNECTION" ? 503 : 400;
  return (error as { statusCode?: number }).statusCode ?? 500;
}

function inputOf({ method, input }: Route, { params, query, body }: FastifyRequest): unknown {
  const { data, error } = input.safeParse({
    ...((method === "POST" || method === "PUT" ? body : query) as object),
    ...(params as object),
  });
  const [issue] = error?.issues ?? [];
  if (issue)
    throw new UsageError(
      clip(`${z.core.toDotPath(issue.path) || "The request"}: ${issue.message}. See /api/openapi.json.`, 500),
    );
  return data;
}

function addRoutes(app: FastifyInstance, { source, replica }: HttpOptions): void {
  const inspector = new Inspector(source);
  const caller: Caller = { user: userInfo().username, groups: [], role: "admin" };
  for (const route of ROUTES) {
    app.route({
      method: route.method,
      url: route.path,
      handler: (request, reply) =>
        route.answer(inputOf(route, request), { inspector, caller, who: null, replica, reply }),
    });
  }
}

/** Serves the API, the metrics and the dashboard. */
export async function startHttp(options: HttpOptions): Promise<HttpServer> {
  const { host, port, log } = options;
  const app = Fastify({ forceCloseConnections: true, routerOptions: { maxParamLength: 2048 } });
  app.setErrorHandler((error, { method, routeOptions }, reply) => {
    const status = statusCodeOf(error);
    if (status === 500) log.error(`${method} ${routeOptions.url} failed: ${messageOf(error)}`);
    return reply
      .code(status)
      .send({ error: { code: error instanceof HeddleError ? error.code : "HTTP", message: messageOf(error) } });
  });
  addRoutes(app, options);
  await app.register(fastifyStatic, { root: DASHBOARD });
  app.setNotFoundHandler(({ method, url, headers }, reply) => {
    // The dashboard's own pages, so that a link to one can be shared.
    if (method === "GET" && !url.startsWith("/api/") && headers.accept?.includes("text/html"))
      return reply.sendFile("index.html");
    throw new NotFound("There is no such route: see /api/openapi.json.");
  });
  await app.listen({ host, port }).catch((error: unknown) => {
    throw new UsageError(`Cannot serve HTTP on ${host}:${port} (${messageOf(error)}): choose another port.`);
  });
  const { port: bound } = app.server.address() as AddressInfo;
  return { url: `http://${host.includes(":") ? `[${host}]` : host}:${bound}`, close: () => app.close() };
}
