// Makes dist/responses.json, the schemas of the HTTP API's answers, from the types in src/http/responses.ts.
import { mkdirSync, writeFileSync } from "node:fs";
import { createGenerator } from "ts-json-schema-generator";

const { properties, definitions } = createGenerator({
  path: "src/http/responses.ts",
  tsconfig: "tsconfig.json",
  topRef: false,
  skipTypeCheck: true,
  encodeRefs: false,
  // A later release may add fields.
  additionalProperties: true,
}).createSchema("Responses");

/** OpenAPI allows few characters in a name, and a generic type's has others. */
const nameOf = (type) => type.replace(/\W+/g, "_").replace(/_$/, "");

// The generator leaves this behind from the mapped type of the lists. Nothing refers to it.
delete definitions["Page<any>"];
const { lists, ...answers } = properties;
for (const [name, page] of Object.entries(lists.properties)) answers[`GET /api/${name}`] = page;
const schemas = Object.fromEntries(Object.entries(definitions).map(([type, schema]) => [nameOf(type), schema]));
const withRefs = (key, value) =>
  key === "$ref" ? `#/components/schemas/${nameOf(value.replace("#/definitions/", ""))}` : value;
mkdirSync("dist", { recursive: true });
writeFileSync("dist/responses.json", JSON.stringify({ answers, schemas }, withRefs));
