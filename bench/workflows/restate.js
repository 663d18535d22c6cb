// Runs where only loopback is, since Restate's server reports its use to its makers.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { deferred } from "../../src/support/time.js";
import { measure } from "./workloads.js";

Promise.withResolvers ??= deferred;
process.env.RESTATE_LOGGING = "ERROR";
const [installed, data] = process.argv.slice(2);
const restate = createRequire(join(installed, "index.js"))("@restatedev/restate-sdk");

const one = (context) => context.run("one", () => 1);
async function inRow(context, steps) {
  let done = 0;
  while (done < steps) done += await one(context);
  return done;
}
const sideBySide = async (context, steps) =>
  (await restate.RestatePromise.all(Array.from({ length: steps }, () => one(context)))).length;
const services = Object.entries({ inRow, sideBySide }).map(([name, run]) =>
  restate.workflow({ name, handlers: { run } }),
);

async function post(address, body) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`http://127.0.0.1:${address}`, request);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

spawn(join(installed, "node_modules/.bin/restate-server"), ["--base-dir", data, "--log-filter", "error"], {
  stdio: "inherit",
});
await restate.serve({ services, port: 9080 });
for (let tries = 300; ; tries--) {
  try {
    await post("9070/deployments", { uri: "http://127.0.0.1:9080" });
    await post(`8080/inRow/${randomUUID()}/run`, 1);
    break;
  } catch (error) {
    if (tries === 0) throw error;
    await pause(100);
  }
}
await measure({
  inRow: (steps) => post(`8080/inRow/${randomUUID()}/run`, steps),
  sideBySide: (steps) => post(`8080/sideBySide/${randomUUID()}/run`, steps),
});
process.exit();
