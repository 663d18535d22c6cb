import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Header } from "tar";
import { expect, test } from "vitest";
import { unpackFolder } from "../../../src/client/files/archive.js";
import { listing, temporaryFolder } from "../../support/files.js";

/** Unpacks empty entries that heddle itself would never write, into `around/inside`. */
function unpack(...entries) {
  const [archive, around] = [join(temporaryFolder(), "archive"), temporaryFolder()];
  const blocks = entries.map(([type, path, linkpath]) => {
    const header = new Header({ type, path, linkpath, size: 0, mode: 0o755, mtime: new Date(0) });
    header.encode();
    return header.block;
  });
  writeFileSync(archive, Buffer.concat([...blocks, Buffer.alloc(1024)]));
  mkdirSync(join(around, "inside"));
  return { around, run: () => unpackFolder(archive, join(around, "inside")) };
}

test.each([
  ["a climbing entry", [["File", "../escaped"]]],
  ["an entry that climbs later", [["File", "a/../../escaped"]]],
  ["an absolute entry", [["File", "/escaped"]]],
  ["an absolute link", [["SymbolicLink", "link", "/"]]],
  [
    "a climbing link",
    [
      ["Directory", "a"],
      ["SymbolicLink", "a/link", "../.."],
    ],
  ],
  [
    "a link that climbs out of another",
    [
      ["SymbolicLink", "here", "."],
      ["SymbolicLink", "link", "here/.."],
    ],
  ],
  [
    "a link placed through another",
    [
      ["SymbolicLink", "here", "."],
      ["SymbolicLink", "here/link", ".."],
    ],
  ],
  ["a hard link", [["Link", "link", "../outside"]]],
  ["a pipe", [["FIFO", "pipe"]]],
])("%s is refused", (_, entries) => {
  const { around, run } = unpack(...entries);
  expect(run).toThrow(expect.objectContaining({ code: "REJECTED" }));
  expect(readdirSync(around)).toEqual(["inside"]);
});

test("links that stay inside are kept, and may dangle", () => {
  const { around, run } = unpack(
    ["Directory", "a"],
    ["SymbolicLink", "a/up", ".."],
    ["SymbolicLink", "later", "a/absent"],
  );
  run();
  expect(listing(join(around, "inside"))).toEqual({ a: { up: "link to .." }, later: "link to a/absent" });
});
