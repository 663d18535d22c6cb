// A job of one call. It times that from when its code has been shipped.
import assert from "node:assert/strict";
import { cancel, get, main, put } from "heddle";
import { report, timed } from "../measuring.js";
import { identity } from "../workloads.js";

main(async () => {
  // It waits behind the code, and is itself never run.
  const later = identity.options({ delay: "1h" }).remote(0);
  await get(put(0));
  const from = Date.now();
  report("first", await timed(async () => assert.equal(await get(identity.remote(1)), 1)), from);
  cancel(later);
  await get(later).catch(() => {});
});
