// Compiles src/ into dist/, with the files that the compiler does not make.
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
const { status } = spawnSync(process.execPath, [tsc], { stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);

cpSync("src/store/lua", "dist/store/lua", { recursive: true });
const { messageJsonSchema } = await import("../dist/protocol/producer-schema.js");
writeFileSync("dist/message.schema.json", `${JSON.stringify(messageJsonSchema(), null, 2)}\n`);
chmodSync("dist/cli/main.js", 0o755);
