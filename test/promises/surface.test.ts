// What programs are written against. A snapshot may gain lines; one that loses or changes a line breaks somebody's program.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { heddle } from "../../src/cli/commands.js";
import { ROUTES } from "../../src/http/routes/index.js";
import { messageJsonSchema } from "../../src/protocol/producers/producer-schema.js";
import { ROOT } from "../support/processes.js";

function reportOf(entry) {
  const folder = mkdtempSync(join(tmpdir(), "heddle-api-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = `${ROOT}dist/${entry}.d.ts`;
  const compilerOptions = { module: "nodenext", types: ["node"], skipLibCheck: true };
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: `${ROOT}package.json`,
    configObjectFullPath: undefined,
    configObject: {
      projectFolder: ROOT,
      mainEntryPointFilePath: path,
      newlineKind: "lf",
      compiler: { overrideTsconfig: { files: [path], compilerOptions } },
      apiReport: { enabled: true, reportFolder: folder, reportTempFolder: folder, includeForgottenExports: true },
    },
  });
  Extractor.invoke(config, { localBuild: true, messageCallback: (message) => void (message.handled = true) });
  return /```ts\n+(.*)```/s.exec(readFileSync(join(folder, "heddle.api.md"), "utf8"))[1];
}

test.each(["index", "testing", "cluster/scheduler"])("the types of %s", async (entry) => {
  const report = reportOf(entry);
  const undocumented = report.matchAll(/@public \(undocumented\)\nexport (?:function|class|const) (\w+)/g);
  expect(Array.from(undocumented, ([, name]) => name)).toEqual([]);
  await expect(report.replace(/^ *\/\/.*\n/gm, "")).toMatchFileSnapshot(`surface/${entry.split("/").pop()}.txt`);
});

function usageOf(command, path) {
  const more = ({ argChoices, defaultValue }) =>
    `${argChoices ? ` of ${argChoices.join("|")}` : ""}${defaultValue === undefined ? "" : ` = ${JSON.stringify(defaultValue)}`}`;
  const parts = [
    ...command.registeredArguments.map(
      (each) => `${each.name()}${each.required ? "" : "?"}${each.variadic ? "..." : ""}${more(each)}`,
    ),
    ...command.options.map((each) => `${each.flags}${each.mandatory ? " required" : ""}${more(each)}`),
  ];
  return [
    [path, ...parts].join("\n  "),
    ...command.commands.flatMap((each) => usageOf(each, `${path} ${each.name()}`)),
  ];
}

test("the commands and their flags", async () => {
  await expect(`${usageOf(heddle, "heddle").join("\n")}\n`).toMatchFileSnapshot("surface/commands.txt");
});

test("each command's help says what it and each of its flags is for", () => {
  const below = (command) => [command, ...command.commands.flatMap(below)];
  for (const command of below(heddle)) {
    const help = command.helpInformation().replace(/\s+/g, " ");
    for (const about of [command.description(), ...command.options.map(({ description }) => description)])
      expect([command.name(), about !== "" && help.includes(about)]).toEqual([command.name(), true]);
  }
});

test("the HTTP routes", async () => {
  const lines = ROUTES.map(({ method, path, role, input }) => {
    const { properties = {}, required = [] } = z.toJSONSchema(input, { io: "input", unrepresentable: "any" });
    const inputs = Object.keys(properties).map((name) => (required.includes(name) ? name : `${name}?`));
    return [method, path, `(${role ?? "anyone"})`, ...inputs].join(" ");
  });
  await expect(`${lines.join("\n")}\n`).toMatchFileSnapshot("surface/routes.txt");
});

test("the producer's message", async () => {
  const withoutProse = (key, value) => (key === "description" ? undefined : value);
  await expect(`${JSON.stringify(messageJsonSchema(), withoutProse, 1)}\n`).toMatchFileSnapshot("surface/message.txt");
});
