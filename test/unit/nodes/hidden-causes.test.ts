import { expect, test } from "vitest";
import { recordThrown, reviveError } from "../../../src/protocol/values/thrown.js";
import { Secrets } from "../../../src/workers/secrets.js";

test("a secret is hidden in the errors that an error holds, which stay whole", () => {
  const inner = Object.assign(new Error("no", { cause: "the root is hunter2" }), { status: 403 });
  const error = recordThrown(
    "Task failed",
    Object.assign(new AggregateError([inner]), { tries: new Map([["first", [inner]]]) }),
  );
  const hidden = new Secrets(["hunter2"]).hideIn({ type: "failed", failure: { error, names: [] } }).failure.error;
  const { tries, errors } = reviveError(hidden).cause;
  for (const found of [tries.get("first")[0], errors[0]]) {
    expect(found).toBeInstanceOf(Error);
    expect(found).toMatchObject({ message: "no", status: 403, cause: "the root is [secret]" });
  }
});
