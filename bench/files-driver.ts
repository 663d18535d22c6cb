// Measures files and programs on the nodes "a" and "b": heddle run files-driver.ts FOLDER NAME...
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, readdirSync, readFileSync, rmSync } from "node:fs";
import { connect, type AddressInfo } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { file, get, main, program, release, save, status, task, wait, type LocalFile } from "heddle";
import { timed } from "./measuring.js";
import { median } from "./median.js";

const MIB = 2 ** 20;
const GIB = 2 ** 30;
const RUNS = 3;
const CALLS = 300;

const [folder = "", ...names] = process.argv.slice(2);
const on = (name: string) => ({ labels: { name } });
const report = (what: string, figure: string) => console.log(JSON.stringify({ what, figure }));
const run = async (command: string, ...args: string[]) => (await promisify(execFile)(command, args)).stdout;

/** It gets the cached copy itself, so its time is the transfer's. */
const sizeOf = task("size-of", ({ size }: LocalFile) => size, { readonly: true, ...on("b") });

async function inTurn(action: () => Promise<unknown>): Promise<void> {
  for (let call = 0; call < CALLS; call++) await action();
}

async function programs(): Promise<void> {
  const call = () => program({ argv: ["true"] }, on("a")).stdout;
  const ways = {
    "a bare spawn": () => inTurn(() => once(spawn("true", { stdio: "ignore" }), "exit")),
    "program, submitted together to one CPU": () => get(Array.from({ length: CALLS }, call)),
    "program, each after the last one's result": () => inTurn(() => get(call())),
  };
  for (const [what, way] of Object.entries(ways)) {
    const millis: number[] = [];
    for (let round = 0; round <= RUNS; round++) millis.push((await timed(way)) / CALLS);
    report(what, `${median(millis.slice(1)).toFixed(2)} ms`);
  }
}

/** Another process sends the file over a plain socket, and this one writes it to the disk. */
async function bareCopy(path: string): Promise<number> {
  const serve = `const server = net.createServer((socket) => fs.createReadStream(process.argv[1], { highWaterMark: ${MIB} }).pipe(socket));
    server.listen(0, "127.0.0.1", () => console.log(JSON.stringify(server.address())));`;
  const sender = spawn(process.execPath, ["-e", serve, path], { stdio: ["ignore", "pipe", "inherit"] });
  try {
    const { port } = JSON.parse(String(await once(sender.stdout, "data"))) as AddressInfo;
    return await timed(() =>
      pipeline(connect(port, "127.0.0.1"), createWriteStream(`${path}.copy`, { highWaterMark: 4 * MIB })),
    );
  } finally {
    sender.kill();
    rmSync(`${path}.copy`);
  }
}

async function peer(): Promise<void> {
  const path = join(folder, "gibibyte");
  const fill = (output: string) => ["dd", "if=/dev/zero", `of=${output}`, "bs=1048576", "count=1024"] as const;
  const [bare, ours]: number[][] = [[], []];
  await run(...fill(path));
  await get(sizeOf.remote(program({ argv: ["touch", "empty"], outputs: ["empty"] }).outputs.empty));
  for (let round = 0; round < RUNS; round++) {
    const { made } = program({ argv: fill("made"), outputs: ["made"] }, { durable: false, ...on("a") }).outputs;
    await wait([made]);
    await run("sync");
    ours!.push(await timed(async () => assert.equal(await get(sizeOf.remote(made)), GIB)));
    await run("sync");
    bare!.push(await bareCopy(path));
    release(made);
  }
  rmSync(path);
  assert.equal((await status()).peerTransfers.bytes, RUNS * GIB);
  const rate = (millis: number[]) => 1_024_000 / median(millis);
  report("1 GiB over a bare loopback socket to the disk", `${rate(bare!).toFixed(0)} MiB/s`);
  report("1 GiB from a peer", `${rate(ours!).toFixed(0)} MiB/s (${(rate(ours!) / rate(bare!)).toFixed(2)})`);
}

/** The most memory that each of this cluster's processes has had. It needs Linux. */
function peaks(): [role: string, mebibytes: number][] {
  const read = (pid: string, name: string) => readFileSync(`/proc/${pid}/${name}`, "utf8");
  return readdirSync("/proc").flatMap((pid): [string, number][] => {
    try {
      const role =
        pid === `${process.pid}`
          ? "driver"
          : /\0(scheduler|node)\0|(executor)\.js/.exec(read(pid, "cmdline"))?.slice(1).find(Boolean);
      const isOurs = role && read(pid, "environ").includes(`=${process.env.HEDDLE_S3_ENDPOINT}\0`);
      return isOurs ? [[role, Number(/^VmHWM:\s*(\d+)/m.exec(read(pid, "status"))?.[1]) / 1024]] : [];
    } catch {
      // It is not a process, or has ended.
      return [];
    }
  });
}

async function large(): Promise<void> {
  const [sent, back] = [join(folder, "sent"), join(folder, "back")];
  await run("dd", "if=/dev/urandom", `of=${sent}`, "bs=1048576", "count=5120");
  const most = new Map<string, number>();
  const look = () => peaks().forEach(([role, peak]) => most.set(role, Math.max(peak, most.get(role) ?? 0)));
  const watcher = setInterval(look, 5000);
  const millis = await timed(async () => {
    using input = file(sent);
    using first = program({ argv: ["cp", "in", "out"], inputs: { in: input }, outputs: ["out"] }, on("a")).outputs.out;
    using second = program({ argv: ["cat"], stdin: first }, on("b")).stdout;
    await save(second, back);
  }).finally(() => clearInterval(watcher));
  look();
  const [before, after] = (await run("cksum", sent, back)).split("\n").map((line) => line.split(" ", 2));
  assert.deepEqual(after, before);
  report("5 GiB through a program on each node and back, checksums equal", `${(millis / 1000).toFixed(0)} s`);
  for (const [role, peak] of most) report(`  peak memory of any ${role}`, `${peak.toFixed(0)} MiB`);
}

const MEASUREMENTS: Record<string, () => Promise<void>> = { program: programs, peer, large };

main(async () => {
  for (const name of names) await MEASUREMENTS[name]!();
});
