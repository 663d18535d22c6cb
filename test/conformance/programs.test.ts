import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  cancel,
  CancelledError,
  directory,
  entries,
  file,
  get,
  program,
  put,
  RejectedError,
  save,
  TaskError,
  TimeoutError,
} from "heddle";
import { expect, test } from "vitest";
import { awkwardFolder, digest, listing, randomFile, scratchFile, temporaryFolder } from "../support/files.js";
import { failureOf, onServices } from "../support/modes.js";
import { isGone } from "../support/processes.js";
import { until } from "../support/waiting.js";

const shell = (script, rest = {}, options = {}) => program({ argv: ["sh", "-c", script], ...rest }, options);
const printed = async ({ stdout }) => String(await get(stdout));

onServices(
  () => {
    test("it reads its inputs, stdin and env, and gives its outputs, stdout and stderr", async () => {
      const folder = temporaryFolder();
      writeFileSync(join(folder, "words"), "pear\napple\n");
      const { outputs, stdout, stderr } = shell(
        `sort "in/a b.txt" >out/sorted; cat; echo "$WHO" >&2; echo 1 >parts/one`,
        {
          inputs: { "in/a b.txt": file(join(folder, "words")) },
          outputs: ["out/sorted", "parts/"],
          stdin: put("from stdin"),
          env: { WHO: "$me" },
        },
      );
      await save(outputs["out/sorted"], join(folder, "sorted"));
      expect(readFileSync(join(folder, "sorted"), "utf8")).toBe("apple\npear\n");
      expect(await get([stdout, stderr])).toEqual([Buffer.from("from stdin"), Buffer.from("$me\n")]);
      expect(await entries(outputs["parts/"])).toMatchObject([{ name: "one", size: 2 }]);
    });

    test("a large stdout is the next program's stdin, and a Buffer to its reader", async () => {
      const { path, hash } = randomFile(500_000);
      const { stdout } = program({ argv: ["cat"], stdin: program({ argv: ["cat"], stdin: file(path) }).stdout });
      expect(digest(await get(stdout))).toBe(hash);
    });

    test("arguments stay text", async () => {
      const args = ["$(x); y", "`id`", "a b", "*", "", "-n", "é\n"];
      expect(await printed(program({ argv: ["printf", "%s|", ...args] }))).toBe(`${args.join("|")}|`);
    });

    test("a folder passes through a program unchanged, and a file that it makes keeps its run bit", async () => {
      const [root, saved] = [awkwardFolder(200_000), temporaryFolder()];
      const run = program({
        argv: ["./in/run.sh"],
        inputs: { in: directory(root) },
        outputs: ["in/", "in/run.sh", "in/a b/link"],
      });
      expect(await printed(run)).toBe("ran\n");
      await save(run.outputs["in/"], join(saved, "in"));
      await save(run.outputs["in/run.sh"], join(saved, "run"));
      expect(listing(join(saved, "in"))).toEqual(listing(root));
      expect(statSync(join(saved, "run")).mode & 0o100).toBe(0o100);
      expect(await printed(program({ argv: ["./tool"], inputs: { tool: run.outputs["in/a b/link"] } }))).toBe("ran\n");
    });

    test("it cannot change the cached copy, even if it claims to be readonly", async () => {
      const { path, hash } = randomFile(300_000);
      const inputs = { data: file(path) };
      await get(shell("echo over >data", { inputs }, { readonly: true }).stdout);
      expect(digest(await get(program({ argv: ["cat", "data"], inputs }).stdout))).toBe(hash);
    });

    test("a non-zero exit fails every output with its code and the tail of stderr", async () => {
      const { stdout, outputs } = shell("seq 100000 >&2; echo the cause >&2; exit 3", { outputs: ["x"] });
      const error = await failureOf(outputs.x);
      expect(error).toBeInstanceOf(TaskError);
      expect(error.message).toMatch(/"sh" exited with code 3, after writing:\n…[\d\n]+100000\nthe cause$/);
      expect(error.cause).toMatchObject({
        name: "ProgramError",
        code: 3,
        stderr: expect.stringContaining("the cause"),
      });
      expect((await failureOf(stdout)).message).toBe(error.message);
      expect((await failureOf(shell("kill -SEGV $$").stdout)).cause.code).toBe("SIGSEGV");
    });

    test("retryOn takes an exit code", async () => {
      const { path, lines } = scratchFile();
      const run = shell(
        `echo try >>"$LOG"; [ $(wc -l <"$LOG") -ge 3 ] || exit 75`,
        { env: { LOG: path } },
        { retryOn: [75], backoff: 1 },
      );
      await get(run.stdout);
      expect(lines()).toHaveLength(3);
    });

    test("a missing binary or output fails by name", async () => {
      const messageOf = async ({ stdout }) => (await failureOf(stdout)).message;
      expect(await messageOf(program({ argv: ["no-such-tool"] }))).toMatch(
        /The program "no-such-tool" is not on node "/,
      );
      expect(await messageOf(program({ argv: ["./text"], inputs: { text: "" } }))).toMatch(
        /"\.\/text" cannot be started .* \(EACCES\)/,
      );
      expect(await messageOf(shell("touch other", { outputs: ["out.txt"] }))).toContain(
        `did not make the output "out.txt". Its folder has other`,
      );
      expect(await messageOf(shell("mkdir out", { outputs: ["out"] }))).toContain("end its path with a slash");
    });

    test.each([
      ["./tool", "#!/bin/sh\r\necho\r\n", "has Windows line endings"],
      ["./tool", "#!/no/such/shell\n", 'needs the interpreter "/no/such/shell"'],
      ["./other", "", 'is not in its folder: add it to "inputs"'],
      ["ls -l", "", 'give each argument as an item of "argv"'],
    ])("%s with the script %j says why it cannot start", async (command, script, cause) => {
      const path = join(temporaryFolder(), "tool");
      writeFileSync(path, script, { mode: 0o755 });
      const { stdout } = program({ argv: [command], inputs: { tool: file(path) } });
      expect((await failureOf(stdout)).message).toContain(cause);
    });

    test("a name or a link that leads outside its folder is refused", async () => {
      const { path } = randomFile(10);
      for (const name of ["../x", "a/../../x", path, "", "."]) {
        expect(() => shell("true", { outputs: [name] })).toThrow("a path inside the folder");
        expect(() => shell("true", { inputs: { [name]: "" } })).toThrow("a path inside the folder");
      }
      const env = { OUTSIDE: path };
      const escapes = [
        shell(`ln -s "$OUTSIDE" out`, { env, outputs: ["out"] }),
        shell(`rmdir up; ln -s "$(dirname "$OUTSIDE")" up`, { env, outputs: ["up/data.bin"] }),
        shell(`ln -s "$OUTSIDE" dir/link`, { env, outputs: ["dir/"] }),
        shell(`ln -s ../../stdout dir/link`, { outputs: ["dir/"] }),
      ];
      for (const { stdout } of escapes) {
        const error = await failureOf(stdout);
        expect([error.constructor, error.message]).toEqual([
          RejectedError,
          expect.stringMatching(/leads? outside its folder/),
        ]);
      }
      expect(statSync(path).size).toBe(10);
    });

    test("a malformed call is refused at once", () => {
      expect(() => program({ argv: "sort in.txt" as never })).toThrow("an array of text");
      expect(() => program({ argv: ["a\0b"] })).toThrow("an array of text");
      expect(() => program({ argv: ["true"], env: { "A=B": "" } })).toThrow(`text with no "="`);
      expect(() => program({ argv: ["true"], output: [] } as never)).toThrow(`Unknown option "output"`);
    });

    test("a cancel or a timeout ends it and its children, even if it ignores the signal", async () => {
      const { path, written } = scratchFile();
      const stubborn = (options) =>
        shell(`trap "" TERM; sleep 600 & echo $! >>"$LOG"; wait`, { env: { LOG: path } }, options).stdout;
      const [cancelled, late] = [stubborn({}), stubborn({ timeout: "1s" })];
      const pids = await written(2);
      cancel(cancelled);
      expect(await failureOf(cancelled)).toBeInstanceOf(CancelledError);
      expect(await failureOf(late)).toBeInstanceOf(TimeoutError);
      for (const pid of pids) await until(() => isGone(pid));
    });
  },
  { env: { HEDDLE_CANCEL_GRACE: "200ms" } },
);
