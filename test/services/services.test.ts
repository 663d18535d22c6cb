import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { CreateBucketCommand, ListBucketsCommand, S3Client } from "@aws-sdk/client-s3";
import { connect, type ConfirmChannel } from "amqplib";
import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { startServices } from "../../src/cluster/services/index.js";
import { startLocalService } from "../../src/cluster/services/local.js";
import type { Services } from "../../src/cluster/services/types.js";
import { findPrograms } from "../../src/cluster/services/programs.js";
import { RECIPES } from "../../src/cluster/services/recipes.js";
import { ConnectionError, UsageError } from "../../src/protocol/errors.js";
import { temporaryFolder } from "../support/files.js";
import { BARE_ENV } from "../support/processes.js";

type Settings = Record<string, string>;

/** Whatever this machine is set up with, these tests are about local processes. */
const LOCAL = { ...BARE_ENV, HEDDLE_CONTAINERS: "off" };
const SOON = { timeout: 30_000 };

test("the shared services answer", async () => {
  await expectAnswers(inject("services"));
});

describe("all three as local processes", () => {
  let dir: string;
  let services: Services;
  let servers: Process[];

  beforeAll(async () => {
    dir = fs.mkdtempSync(join(tmpdir(), "heddle-test-"));
    services = await startServices({ dir, env: LOCAL, redisConfig: { maxmemory: "64mb" } });
    servers = descendantsOf(process.pid);
  });
  afterAll(async () => {
    await services?.stop();
    fs.rmSync(dir, { recursive: true, force: true });
  });

  test("each answers to its password and to no other", async () => {
    await expectAnswers(services.env);
    const wrong = { ...services.env };
    for (const name in wrong)
      for (const word of passwordsOf(services.env)) wrong[name] = wrong[name].replace(word, "x");
    await expect(withRedis(wrong, (redis) => redis.ping())).rejects.toThrow(/WRONGPASS/);
    await expect(withAmqp(wrong, async () => {})).rejects.toThrow(/ACCESS.REFUSED/);
    await expect(bucketsOf(wrong)).rejects.toThrow(/signature/);
  });

  test("no password shows in the arguments of a process", () => {
    const args = servers.map((server) => server.args).join("\n");
    expect(args).toMatch(/minio server/);
    for (const password of passwordsOf(services.env)) expect(args).not.toContain(password);
  });

  test.runIf(process.platform === "linux")("they listen on loopback only", () => {
    const addresses = listeningAddresses(servers);
    expect(addresses.length).toBeGreaterThanOrEqual(5); // The three services, epmd and Erlang distribution.
    expect(addresses.filter((address) => !/^(0100007F|0{24}01000000):/.test(address))).toEqual([]);
  });

  test("Redis is durable, never evicts, and takes extra directives", async () => {
    const wanted = {
      appendonly: "yes",
      appendfsync: "everysec",
      "maxmemory-policy": "noeviction",
      maxmemory: "67108864",
    };
    for (const [name, value] of Object.entries(wanted)) {
      expect(await withRedis(services.env, (redis) => redis.config("GET", name))).toEqual([name, value]);
    }
  });

  test("a folder that is in use is refused", async () => {
    await expect(startServices({ dir, env: LOCAL })).rejects.toThrow(`is in use by process ${process.pid}`);
  });

  test("stop leaves nothing running, and the folder keeps data and settings for the next start", async () => {
    const { env } = services;
    await withRedis(env, (redis) => redis.set("kept", "yes"));
    await withAmqp(env, (channel) => channel.assertQueue("kept", { durable: true }));
    await withS3(env, (s3) => s3.send(new CreateBucketCommand({ Bucket: "kept" })));
    await services.stop();
    await expect.poll(() => survivorsOf(servers), SOON).toEqual([]);

    services = await startServices({ dir, env: LOCAL });
    expect(passwordsOf(services.env)).toEqual(passwordsOf(env));
    expect(await withRedis(services.env, (redis) => redis.get("kept"))).toBe("yes");
    expect(await withAmqp(services.env, (channel) => channel.checkQueue("kept"))).toMatchObject({ queue: "kept" });
    expect(await bucketsOf(services.env)).toEqual(["kept"]);
  });
});

describe("choosing a way", () => {
  test("given settings are used as they are, with nothing to install or start", async () => {
    const given = { ...inject("services"), HEDDLE_S3_BUCKET: "mine", AWS_REGION: "eu-west-2" };
    const services = await startServices({ env: { ...given, ...withOnly(temporaryFolder()) } });
    expect(services.env).toEqual(given);
    await services.stop();
    await expectAnswers(inject("services"));
  });

  test("a given S3 endpoint needs its credentials", async () => {
    const env = { HEDDLE_S3_ENDPOINT: inject("services").HEDDLE_S3_ENDPOINT };
    await expect(startServices({ only: ["s3"], env })).rejects.toThrow(/set AWS_ACCESS_KEY_ID/);
  });

  test("a server on PATH is preferred to installing one", async () => {
    const bin = temporaryFolder();
    fs.symlinkSync((await findPrograms(RECIPES.redis, {})).files[0], join(bin, "redis-server"));
    script(bin, "micromamba", "exit 1");
    const env = withOnly(bin);
    const services = await startServices({ only: ["redis"], env });
    onTestFinished(() => services.stop());
    expect(Object.keys(services.env)).toEqual(["HEDDLE_REDIS_URL"]);
    expect(await withRedis(services.env, (redis) => redis.ping())).toBe("PONG");
    expect(fs.readdirSync(env.XDG_CACHE_HOME)).toEqual([]);
  });

  test("with no way at all, the error lists the ways", async () => {
    const start = startServices({ only: ["redis"], env: withOnly(temporaryFolder()) });
    await expect(start).rejects.toThrow(UsageError);
    await expect(start).rejects.toThrow(/HEDDLE_REDIS_URL.*Docker.*redis-server on PATH.*micromamba, mamba or conda/);
  });

  test("a failed install shows the installer's words and leaves no half-made cache", async () => {
    const bin = temporaryFolder();
    script(bin, "conda", "echo the disk is full; exit 3");
    const env = withOnly(bin);
    await expect(startServices({ env })).rejects.toThrow(/conda exited with code 3.*\n {2}the disk is full/);
    expect(fs.readdirSync(join(env.XDG_CACHE_HOME, "heddle", "services"))).toEqual([]);
  });
});

describe("when things go wrong", () => {
  test("a failed start names the service, shows its log and stops the others", async () => {
    const before = descendantsOf(process.pid).map(({ pid }) => pid);
    const start = startServices({ env: LOCAL, redisConfig: { "no-such-directive": "1" } });
    await expect(start).rejects.toThrow(ConnectionError);
    await expect(start).rejects.toThrow(/^Redis did not start.*no-such-directive/s);
    await expect.poll(() => descendantsOf(process.pid).filter(({ pid }) => !before.includes(pid)), SOON).toEqual([]);
  });

  test("an error never shows the password", async () => {
    const bin = temporaryFolder();
    script(bin, "minio", 'echo "cannot use $MINIO_ROOT_PASSWORD"; exit 1');
    const env = { ...LOCAL, PATH: bin + delimiter + process.env.PATH };
    await expect(startLocalService("s3", { env })).rejects.toThrow(/cannot use \*\*\*$/);
  });

  test.for(["redis", "s3"] as const)("%s moves on from a port that someone has taken", async (name) => {
    const dir = temporaryFolder();
    const squatter = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    onTestFinished(() => void squatter.close());
    await once(squatter, "listening");
    const { port } = squatter.address() as { port: number };
    fs.writeFileSync(join(dir, "port"), `${port}`);

    const service = await startLocalService(name, { dir });
    onTestFinished(() => service.stop());
    expect(service.port).not.toBe(port);
    await service.kill("SIGKILL");
  });

  test("kill -9 of the parent leaves no process and no folder", async () => {
    const tmp = temporaryFolder();
    const entry = new URL("../../src/cluster/services/index.ts", import.meta.url);
    const program = `await (await import("${entry}")).startServices(); console.log("ready");`;
    const parent = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "--eval", program], {
      env: { ...LOCAL, TMPDIR: tmp },
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void parent.kill("SIGKILL"));
    await once(parent.stdout, "data");
    const servers = descendantsOf(parent.pid!);
    const folders = (): string[] => fs.readdirSync(tmp).filter((name) => name.startsWith("heddle-"));
    for (const name of ["redis-server", "beam", "epmd", "minio"]) {
      expect(servers.map(({ args }) => args).join("\n")).toContain(name);
    }
    expect(folders()).toHaveLength(3);

    parent.kill("SIGKILL");
    await expect.poll(() => survivorsOf(servers), SOON).toEqual([]);
    await expect.poll(folders, SOON).toEqual([]);
  });
});

describe("a private service for failure tests", () => {
  test("Redis keeps its port and data through kill -9, and a frozen one still stops", async () => {
    const service = await startLocalService("redis");
    onTestFinished(() => service.stop());
    const { env, pid } = service;
    expect(await withRedis(env, (redis) => redis.info("server"))).toContain(`process_id:${pid}\r`);
    await withRedis(env, (redis) => redis.set("kept", "yes"));

    await service.kill("SIGKILL");
    await expect(withRedis(env, (redis) => redis.ping())).rejects.toThrow(/ECONNREFUSED/);
    await service.restart();
    expect(service.pid).not.toBe(pid);
    expect(await withRedis(env, (redis) => redis.get("kept"))).toBe("yes");

    await service.kill("SIGSTOP");
    await service.stop();
    expect(survivorsOf([service])).toEqual([]);
    expect(fs.existsSync(service.dir)).toBe(false);
  });

  test("MinIO keeps a bucket through kill -9, and a death that nobody asked for is reported", async () => {
    const said: string[] = [];
    const service = await startLocalService("s3", { onProgress: (text) => said.push(text) });
    onTestFinished(() => service.stop());
    const { env } = service;
    await withS3(env, (s3) => s3.send(new CreateBucketCommand({ Bucket: "kept" })));

    process.kill(service.pid, "SIGKILL");
    await expect.poll(() => said.join("\n"), SOON).toContain("MinIO was killed by SIGKILL.");
    await service.restart();
    expect(await bucketsOf(env)).toEqual(["kept"]);
  });
});

function script(bin: string, name: string, body: string): void {
  fs.writeFileSync(join(bin, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
}

/** A machine with no Docker, an empty cache, and only the programs in `bin`. */
function withOnly(bin: string): Settings {
  return { PATH: bin, XDG_CACHE_HOME: temporaryFolder(), HEDDLE_CONTAINERS: "off" };
}

function passwordsOf(env: Settings): string[] {
  return [new URL(env.HEDDLE_REDIS_URL).password, new URL(env.HEDDLE_AMQP_URL).password, env.AWS_SECRET_ACCESS_KEY];
}

async function expectAnswers(env: Settings): Promise<void> {
  expect(await withRedis(env, (redis) => redis.ping())).toBe("PONG");
  const declared = await withAmqp(env, (channel) => channel.assertQueue("", { exclusive: true }));
  expect(declared.messageCount).toBe(0);
  expect(await bucketsOf(env)).toBeInstanceOf(Array);
}

async function withRedis<T>(env: Settings, use: (redis: Redis) => Promise<T>): Promise<T> {
  const redis = new Redis(env.HEDDLE_REDIS_URL, { retryStrategy: () => null }).on("error", () => {});
  try {
    await once(redis, "ready");
    return await use(redis);
  } finally {
    redis.disconnect();
  }
}

async function withAmqp<T>(env: Settings, use: (channel: ConfirmChannel) => Promise<T>): Promise<T> {
  const connection = await connect(env.HEDDLE_AMQP_URL, { noDelay: true });
  try {
    return await use(await connection.createConfirmChannel());
  } finally {
    await connection.close();
  }
}

async function withS3<T>(env: Settings, use: (s3: S3Client) => Promise<T>): Promise<T> {
  const s3 = new S3Client({
    endpoint: env.HEDDLE_S3_ENDPOINT,
    region: env.AWS_REGION,
    credentials: { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY },
    forcePathStyle: true,
    maxAttempts: 1,
  });
  try {
    return await use(s3);
  } finally {
    s3.destroy();
  }
}

async function bucketsOf(env: Settings): Promise<unknown[]> {
  const { Buckets = [] } = await withS3(env, (s3) => s3.send(new ListBucketsCommand()));
  return Buckets.map((bucket) => bucket.Name);
}

interface Process {
  pid: number;
  parent: number;
  args: string;
}

function processes(): Process[] {
  return execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , state, program]) => !state.startsWith("Z") && program !== "ps")
    .map(([pid, parent, , ...args]) => ({ pid: Number(pid), parent: Number(parent), args: args.join(" ") }));
}

function descendantsOf(pid: number, all = processes()): Process[] {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

function survivorsOf(group: { pid: number }[]): Process[] {
  return processes().filter(({ pid }) => group.some((member) => member.pid === pid));
}

/** In the kernel's notation, where 127.0.0.1 is 0100007F. */
function listeningAddresses(group: Process[]): string[] {
  const open = survivorsOf(group).flatMap(({ pid }) =>
    fs.readdirSync(`/proc/${pid}/fd`).map((fd) => {
      try {
        return fs.readlinkSync(`/proc/${pid}/fd/${fd}`);
      } catch {
        return "closed meanwhile";
      }
    }),
  );
  return ["/proc/net/tcp", "/proc/net/tcp6"]
    .filter((table) => fs.existsSync(table))
    .flatMap((table) => fs.readFileSync(table, "utf8").split("\n"))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === "0A" && open.includes(`socket:[${fields[9]}]`))
    .map((fields) => fields[1]);
}
