import { expect, test } from "vitest";
import { recordThrown, reviveError } from "../../../src/protocol/thrown.js";
import { Secrets } from "../../../src/workers/node/secrets.js";

test("an error in a field has its stack before its cause, as later versions of Node.js require, also once hidden", () => {
  const inner = Object.assign(new Error("no", { cause: "the root is hunter2" }), { stack: "inner stack" });
  const error = recordThrown(
    "Task failed",
    Object.assign(new Error("outer"), { tries: new Map([["first", [inner]]]) }),
  );
  const hidden = new Secrets(["hunter2"]).hideIn({ type: "failed", failure: { error, names: [] } }).failure.error;
  for (const { cause } of [error, hidden]) expect(cause.toString("latin1")).toMatch(/inner stack.*the root/s);
  expect(reviveError(hidden).cause.tries.get("first")[0].cause).toBe("the root is [secret]");
});
