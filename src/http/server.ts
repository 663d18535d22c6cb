import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import fastifyStatic from "@fastify/static";
import Fastify from "fastify";
import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Caller } from "../protocol/access.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import { packageFile } from "../support/package.js";
import { NotFound } from "./errors.js";
import { failureOf } from "./failures.js";
import { Guard, type GuardOptions } from "./access/guard.js";
import { inputOf } from "./input.js";
import { Inspector } from "./inspect/inspector.js";
import { checkHost, checkOrigin, SECURITY_HEADERS } from "./access/origins.js";
import { ROUTES } from "./routes/index.js";
import { RouteServices } from "./services.js";

const DASHBOARD = fileURLToPath(packageFile("dist/dashboard"));
/** For a request to arrive whole. */
const REQUEST_TIMEOUT = 120_000;

interface HttpOptions extends GuardOptions {
  port: number;
  replica: string | undefined;
}

export interface HttpServer {
  url: string;
  close(): Promise<void>;
}

function addRoutes(app: FastifyInstance, guard: Guard, { source, replica }: HttpOptions): void {
  const inspector = new Inspector(source);
  const services = new RouteServices(source);
  const callers = new WeakMap<FastifyRequest, Caller>();
  app.addHook("onClose", async () => guard.close());
  for (const route of ROUTES) {
    const admit = ({ headers }: FastifyRequest): Promise<Caller> => guard.admit(headers, route.role);
    app.route({
      method: route.method,
      url: route.path,
      bodyLimit: route.body && source.services?.settings.maxMessageSize,
      // Before the body is read.
      async onRequest(request, reply) {
        reply.raw.setHeader("cache-control", "no-store");
        checkOrigin(request.headers, false);
        callers.set(request, await admit(request));
      },
      handler(request, reply) {
        const caller = callers.get(request) as Caller;
        const closed = new AbortController();
        reply.raw.once("close", () => closed.abort());
        if (reply.raw.destroyed) closed.abort();
        return route.answer(inputOf(route, request), {
          inspector,
          services,
          caller,
          who: caller.role === "admin" ? null : caller,
          replica,
          request,
          reply,
          closed: closed.signal,
          checkToken: async () => void (await admit(request)),
        });
      },
    });
  }
}

/** Serves the API, the metrics and the dashboard. */
export async function startHttp(options: HttpOptions): Promise<HttpServer> {
  const { host, port, log, source, tls } = options;
  const guard = await Guard.open(options);
  const app = Fastify({
    https: tls ?? null,
    forceCloseConnections: true,
    requestTimeout: REQUEST_TIMEOUT,
    routerOptions: { maxParamLength: 8192 },
  }) as unknown as FastifyInstance;
  // Another origin can send any other type without asking first.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("application/json", { parseAs: "buffer" }, (_, body, done) => done(null, body));
  app.addHook("onRequest", async ({ method, headers }, { raw }) => {
    for (const [name, value] of Object.entries(SECURITY_HEADERS)) raw.setHeader(name, value);
    if (guard.isOnLoopback) checkHost(headers);
    checkOrigin(headers, method === "GET");
  });
  app.setErrorHandler((error, request, reply) => {
    const { status, body } = failureOf(error, request, source);
    if (status === 500) log.error(`${request.method} ${request.routeOptions.url} failed: ${messageOf(error)}`);
    if (status === 401) reply.header("www-authenticate", "Bearer");
    if (status === 429 || status === 503) reply.header("retry-after", 1);
    return reply.code(status).send(body);
  });
  addRoutes(app, guard, options);
  await app.register(fastifyStatic, { root: DASHBOARD });
  app.setNotFoundHandler(({ method, url, headers }, reply) => {
    // The dashboard's own pages, so that a link to one can be shared.
    if (method === "GET" && !url.startsWith("/api/") && headers.accept?.includes("text/html"))
      return reply.sendFile("index.html");
    throw new NotFound("There is no such route: see /api/openapi.json.");
  });
  await app.listen({ host, port }).catch((error: unknown) => {
    guard.close();
    throw new UsageError(`Cannot serve HTTP on ${host}:${port} (${messageOf(error)}): choose another port.`);
  });
  const { port: bound } = app.server.address() as AddressInfo;
  const url = `${tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${bound}`;
  return { url, close: () => app.close() };
}
