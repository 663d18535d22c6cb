// Makes src/http/responses.json from the types in src/http/responses.ts. With --check it only compares them.
import { readFileSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { format, resolveConfig } from "prettier";
import { createGenerator } from "ts-json-schema-generator";

const FILE = "src/http/responses.json";

const { properties, definitions = {} } = createGenerator({
  path: "src/http/responses.ts",
  tsconfig: "tsconfig.json",
  topRef: false,
  skipTypeCheck: true,
  encodeRefs: false,
  // A later release may add fields.
  additionalProperties: true,
}).createSchema("Responses");

/** OpenAPI allows few characters in a name, and a generic type's has others. */
function nameOf(type: string): string {
  return type.replace(/\W+/g, "_").replace(/_$/, "");
}

const schemas = Object.fromEntries(Object.entries(definitions).map(([type, schema]) => [nameOf(type), schema]));
const text = JSON.stringify({ answers: properties, schemas }, (key, value: unknown) =>
  key === "$ref" ? `#/components/schemas/${nameOf(String(value).replace("#/definitions/", ""))}` : value,
);

if (!process.argv.includes("--check")) {
  writeFileSync(FILE, await format(text, { ...(await resolveConfig(FILE)), filepath: FILE }));
} else if (!isDeepStrictEqual(JSON.parse(text), JSON.parse(readFileSync(FILE, "utf8")))) {
  console.error(`${FILE} is behind the types: run "npx tsx scripts/responses.ts".`);
  process.exitCode = 1;
}
