import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { all, concat, directory, entries, file, folder, get, pick, put, RejectedError, save, UsageError } from "heddle";
import { expect, test } from "vitest";
import { awkwardFolder, digest, listing, randomFile, temporaryFolder } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import {
  count,
  describeFile,
  describeNested,
  handOn,
  Keeper,
  makeFile,
  makeFolder,
  scribble,
} from "./fixtures/files.js";

const LARGE = 300_000;
const textOf = async (ref) => readFileSync((await get<{ path: string }>(ref)).path, "utf8");

inEachMode((reconnect) => {
  test.each([0, 10, 100 * 1024 - 100, 100 * 1024, LARGE])(
    "a file of %i bytes reaches tasks, get and save",
    async (size) => {
      const { path, hash } = randomFile(size, "données 1.bin");
      const ref = file(path);
      const expected = { name: "données 1.bin", size, hash };
      expect(await get([describeFile.remote(ref), describeNested.remote([ref])])).toEqual([expected, expected]);
      const [copy] = await get(all([ref]));
      expect([copy.size, digest(readFileSync(copy.path))]).toEqual([size, hash]);
      const saved = join(temporaryFolder(), "new/folder/saved");
      await save(ref, saved);
      expect(digest(readFileSync(saved))).toBe(hash);
    },
  );

  test("no copy is shared: not the user's file, a task's, or a saved one", async () => {
    const { path, hash } = randomFile(LARGE);
    const ref = file(path);
    await get(scribble.remote(ref));
    await save(ref, `${path}.saved`);
    for (const each of [path, `${path}.saved`, (await get(ref)).path]) writeFileSync(each, "changed");
    expect((await get(describeFile.remote(ref))).hash).toBe(hash);
  });

  test("a file that changes while it is stored fails by name", async () => {
    const { path } = randomFile(LARGE);
    const ref = file(path);
    writeFileSync(path, Buffer.alloc(LARGE + 1));
    expect((await failureOf(ref)).message).toContain(`${path} was changed while it was read`);
  });

  test.each([5, LARGE])("a task returns a file of %i bytes as it was then, or one that it was given", async (size) => {
    expect(await get(describeFile.remote(makeFile.remote(size)))).toEqual({
      name: "made.bin",
      size,
      hash: digest(Buffer.alloc(size, 1)),
    });
    expect((await get(handOn.remote(makeFile.remote(size)))).size).toBe(size + 1);
    expect(Number(await get(count.remote(makeFile.remote(size))))).toBe(size);
    expect((await makeFile.local([5])).size).toBe(5);
  });

  test.each([0, LARGE])("an awkward folder arrives the same, with %i more bytes", async (extra) => {
    const root = awkwardFolder(extra);
    const saved = join(temporaryFolder(), "saved");
    await save(pick(folder({ "in/here": directory(root) }), "in/here"), saved);
    expect(listing(saved)).toEqual(listing(root));
  });

  test("saving a folder over another replaces what they share, and follows no link", async () => {
    const [into, elsewhere] = [temporaryFolder(), temporaryFolder()];
    writeFileSync(join(into, "mine"), "kept");
    symlinkSync(elsewhere, join(into, "inner"));
    for (const round of [1, 2]) await save(makeFolder.options({ priority: round }).remote(), into);
    expect(listing(into)).toEqual({ mine: digest("kept"), inner: { note: digest("noted") } });
    expect(readdirSync(elsewhere)).toEqual([]);
  });

  test("a folder that is reached by a link is stored as that folder", async () => {
    const [root, link, saved] = [awkwardFolder(0), join(temporaryFolder(), "current"), temporaryFolder()];
    symlinkSync(root, link);
    await save(directory(link), saved);
    expect(listing(saved)).toEqual(listing(root));
  });

  test("saving over a file keeps its permissions, and goes through a link to it", async () => {
    const root = temporaryFolder();
    const key = join(root, "key");
    const state = () => [readFileSync(key, "utf8"), statSync(key).mode & 0o777];
    writeFileSync(key, "old", { mode: 0o600 });
    symlinkSync("key", join(root, "link"));
    await save(put("new"), join(root, "link"));
    expect(state()).toEqual(["new", 0o600]);
    await save(folder({ key: "newer" }), root);
    expect(state()).toEqual(["newer", 0o600]);
  });

  test("save refuses a path of another kind than the object", async () => {
    const root = temporaryFolder();
    execFileSync("mkfifo", [join(root, "pipe")]);
    await expect(save(put("text"), join(root, "pipe"))).rejects.toThrow("is a pipe or a device");
    await expect(save(put("text"), join(root, "new/"))).rejects.toThrow("Add the file's name");
    await expect(save(folder({}), randomFile(1).path)).rejects.toThrow("it is a file, and the object is a folder");
    expect(readdirSync(root)).toEqual(["pipe"]);
  });

  test("files are joined, made into a folder, listed and taken out", async () => {
    const large = randomFile(LARGE);
    const joined = concat(["a", Buffer.from("b"), put("c"), file(large.path)]);
    const made = folder({ "z.txt": "last", "sub/joined": joined, empty: directory(temporaryFolder()) });
    const found = await entries(made);
    expect(found.map(({ name, size }) => [name, size])).toEqual([
      ["sub/joined", LARGE + 3],
      ["z.txt", 4],
    ]);
    expect((await get(describeFile.remote(found[0].ref))).hash).toBe(
      digest(Buffer.concat([Buffer.from("abc"), large.bytes])),
    );
    expect(await textOf(pick(made, "./z.txt"))).toBe("last");
    expect(await textOf(concat([]))).toBe("");
    expect((await get(made)).size).toBe(LARGE + 7);
  });

  test("an actor keeps its constructor's file, and a call's until the call ends", async () => {
    using keeper = Keeper.create(makeFile.remote(LARGE));
    await get(keeper.take.remote(makeFile.remote(1)));
    expect(await get(keeper.take.remote(makeFile.remote(LARGE + 1)))).toEqual([LARGE, LARGE + 1, false]);
  });

  test("what cannot be a file or a folder is refused by name", async () => {
    const root = temporaryFolder();
    expect(() => file(join(root, "absent"))).toThrow(/absent" cannot be read/);
    expect(() => file(root)).toThrow("is a folder: use directory()");
    expect(() => directory(randomFile(1).path)).toThrow("is not a folder: use file()");
    expect(() => file("s3://bucket")).toThrow(UsageError);
    expect(() => folder({ a: "", "a/b": "" })).toThrow(`"a/b" clashes with "a"`);
    expect(() => concat([7 as never])).toThrow("Part 0 of concat() must be a ref, text or bytes");
    expect(() => pick(directory(root), "../up")).toThrow("a path inside the folder");
    expect((await failureOf(pick(folder({ here: "" }), "gone"))).message).toBe(
      `The folder has no "gone". It has here.`,
    );
    expect((await failureOf(concat([folder({})]))).message).toContain("is a folder");
    await expect(entries(put("text") as never)).rejects.toThrow("takes the ref of a folder");
    await expect(save(put(7) as never, join(root, "x"))).rejects.toThrow("must be a file, a folder, text or bytes");
    mkdirSync(join(root, "taken"));
    await expect(save(put("text"), join(root, "taken"))).rejects.toThrow("Cannot save to");
    expect(readdirSync(root)).toEqual(["taken"]);
    symlinkSync("../..", join(root, "taken/out"));
    expect(() => directory(root)).toThrow(RejectedError);
  });

  test("what get gave goes with the job", async () => {
    const { path } = await get(makeFile.remote(LARGE));
    await reconnect();
    expect(existsSync(path)).toBe(false);
  });
});
