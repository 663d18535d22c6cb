import { expect, test } from "vitest";
import { external } from "../../../src/client/tasks/external.js";
import { task } from "../../../src/client/tasks/task.js";
import { readExecutorTypes } from "../../../src/config/executor-types.js";

test("types come from settings and flags, and flags win", () => {
  const env = { HEDDLE_EXECUTOR_PYTHON: "old", HEDDLE_EXECUTOR_GO_2: "./go", HEDDLE_EXECUTOR_BLANK: " ", PATH: "/bin" };
  expect(readExecutorTypes(env, ["python=A=1 python3 t.py"])).toEqual({ python: "A=1 python3 t.py", go_2: "./go" });
});

test.each([
  [() => readExecutorTypes({}, ["python"]), /takes a name and a command/],
  [() => readExecutorTypes({}, ["python= "]), /takes a name and a command/],
  [() => readExecutorTypes({}, ["Py thon=x"]), /The name in --executor must be/],
  [() => readExecutorTypes({}, ["a=x", "a=y"]), /names "a" twice/],
  [() => readExecutorTypes({ HEDDLE_EXECUTOR_: "x" }), /HEDDLE_EXECUTOR_ names must be/],
  [() => external("a"), /options of task "a" must be an object/],
  [() => external("b", {}), /"executor" of task "b" must be a name such as "python"/],
  [() => external("c", { executor: "python", function: "" }), /"function" of task "c" must be text/],
  [() => external("d", { executor: "python" }).options({ executor: "go" }), /Unknown option "executor"/],
  [() => task("e", () => 1, { executor: "python" }), /Unknown option "executor"/],
])("bad input is refused: %s", (act, problem) => expect(act).toThrow(problem));

test("local() says why it cannot run such a task", async () => {
  await expect(external("f", { executor: "python" }).local()).rejects.toThrow(/code is in the executor python/);
});
