// The OpenAPI document, from the route table.
import { readFileSync } from "node:fs";
import { z } from "zod";
import { heddleVersion, packageFile } from "../support/package.js";
import { hasInputInBody } from "./input.js";
import type { Route } from "./route.js";

const PARAMETER = /:(\w+)/g;

/** What the build has made of `responses.ts`. */
interface Generated {
  answers: Record<string, object | undefined> & { failure: object };
  schemas: object;
}

interface Fields {
  properties?: Record<string, { description?: string }>;
  required?: string[];
}

function json(schema: object): object {
  return { "application/json": { schema } };
}

function requestOf(route: Route): object {
  const { properties = {}, required = [] } = z.toJSONSchema(route.input, {
    io: "input",
    unrepresentable: "any",
  }) as Fields;
  const inPath = [...route.path.matchAll(PARAMETER)].map(([, name]) => name);
  const fields = Object.entries(properties);
  const inBody = hasInputInBody(route) ? fields.filter(([name]) => !inPath.includes(name)) : [];
  const parameters = fields
    .filter((field) => !inBody.includes(field))
    .map(([name, schema]) => ({
      name,
      in: inPath.includes(name) ? "path" : "query",
      required: inPath.includes(name) || required.includes(name),
      description: schema.description,
      schema,
    }));
  if (route.body) return { parameters, requestBody: { required: true, content: json(route.body()) } };
  if (inBody.length === 0) return { parameters };
  const needed = required.filter((name) => !inPath.includes(name));
  const schema = {
    type: "object",
    properties: Object.fromEntries(inBody),
    required: needed,
    additionalProperties: false,
  };
  return { parameters, requestBody: { required: needed.length > 0, content: json(schema) } };
}

function operationOf(route: Route, answers: Generated["answers"]): object {
  const { method, path, role, summary, contentType } = route;
  const [answer, pending] = [answers[`${method} ${path}`], answers[`${method} ${path} 202`]];
  return {
    operationId: `${method.toLowerCase()}${path.replace(/^\/api|:/g, "").replace(/\W+(\w)/g, (_, first: string) => first.toUpperCase())}`,
    summary,
    description: role ? `It needs the role ${role}.` : "It needs no token.",
    security: role ? [{ token: [] }] : [],
    ...requestOf(route),
    responses: {
      200: { description: "The answer", content: contentType ? { [contentType]: {} } : answer && json(answer) },
      202: pending && { description: "The work has not ended", content: json(pending) },
      default: { description: "What is wrong, and the remedy", content: json(answers.failure) },
    },
  };
}

export function openApi(routes: Route[]): { openapi: string } & Record<string, unknown> {
  const { answers, schemas } = JSON.parse(readFileSync(packageFile("dist/responses.json"), "utf8")) as Generated;
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes)
    (paths[route.path.replace(PARAMETER, "{$1}")] ??= {})[route.method.toLowerCase()] = operationOf(route, answers);
  return {
    openapi: "3.1.0",
    info: { title: "heddle", version: heddleVersion() },
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}
