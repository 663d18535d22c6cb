// Builds each of the large libraries into one file. As packages they take ten times the room, most of it for types,
// source maps and other platforms.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const FOLDER = "dist/vendor";
const STAMP = `${FOLDER}/.sources`;

export const VENDORED = [
  ...["@aws-sdk/client-s3", "@aws-sdk/s3-request-presigner", "@smithy/core/config", "bullmq", "@vercel/nft"],
  ...["@opentelemetry/api", "fastify", "@fastify/static", "prom-client", "re2js", "tar", "typescript", "yaml", "zod"],
];

/** They load these only for what heddle does not use, or do without them. */
const UNUSED = ["aws-sdk", "mock-aws-s3", "nock", "pg", "redis", "source-map-support"];

export const vendorFile = (name) => `vendor/${name.replace("@", "").replaceAll("/", "-")}.cjs`;

function licencesOf(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|thirdpartynotice)/i.test(file));
    return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), "utf8"))].join(
      "\n\n",
    );
  });
  return [...new Set(notices)].sort().join(`\n\n${"-".repeat(80)}\n\n`);
}

export async function vendor() {
  const hash = createHash("sha256")
    .update(readFileSync("package-lock.json"))
    .update(readFileSync(new URL(import.meta.url)));
  const sources = hash.digest("hex");
  if (existsSync(STAMP) && readFileSync(STAMP, "utf8") === sources) return;
  rmSync(FOLDER, { recursive: true, force: true });
  const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  const inputs = [];
  for (const name of VENDORED) {
    const { metafile } = await build({
      stdin: { contents: `module.exports = require("${name}");`, resolveDir: "." },
      outfile: `dist/${vendorFile(name)}`,
      bundle: true,
      platform: "node",
      target: "node20.19",
      external: [...Object.keys(dependencies), ...UNUSED],
      loader: { ".html": "text" },
      // Names stay, for stacks and for errors that go by their class. TypeScript, the largest, needs them for neither.
      minifyWhitespace: true,
      minifyIdentifiers: name === "typescript",
      lineLimit: 200,
      legalComments: "none",
      metafile: true,
      logLevel: "error",
    });
    inputs.push(...Object.keys(metafile.inputs));
  }
  writeFileSync(`${FOLDER}/LICENSES.txt`, licencesOf(inputs));
  writeFileSync(STAMP, sources);
}
