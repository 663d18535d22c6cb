import { actor, ActorDiedError, cancel, get, getActor, history, kill, put, release, status, TaskError } from "heddle";
import { afterEach, expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { isAlive } from "../support/processes.js";
import { range } from "../support/range.js";
import { until } from "../support/waiting.js";
import {
  addByName,
  Broken,
  Counter,
  gatedValue,
  Loaded,
  makeCounter,
  noteThrough,
  oneCpu,
  Saved,
  sloppy,
} from "./fixtures/actors.js";

const actorCount = async () => (await status()).actors.length;

async function crash(handle) {
  const pid = await get(handle.pid.remote());
  process.kill(pid, "SIGKILL");
  return pid;
}

inEachMode(
  (restart) => {
    afterEach(restart);

    test("calls run in order on one instance, which outlives a method's error", async () => {
      const counter = Counter.create(put(10));
      const sums = range(3000).map(() => counter.add.remote(1));
      expect(await get(sums)).toEqual(range(3000).map((n) => n + 11));
      const error = await failureOf(counter.fail.remote());
      expect([error.name, error.cause.name]).toEqual(["TaskError", "RangeError"]);
      expect(await get(counter.add.remote(0))).toBe(3011);

      const blocks = await get(range(4).map((n) => counter.block.remote(n % 2 ? 1 : 500_000)));
      expect(blocks.map((block) => block[0])).toEqual(range(4).map((n) => (3011 + n) % 256));
      const [n, large] = await get(counter.pair.options({ returns: 2 }).remote());
      expect([n, large.length]).toEqual([3015, 300_000]);
    });

    test("a call that waits for an argument holds back only its own caller", async () => {
      const gate = scratchFile();
      const counter = Counter.create();
      counter.note.remote(gatedValue.remote(gate.path, "first"));
      const last = counter.note.remote("second");
      await get(noteThrough.remote(counter, "other"));
      gate.open();
      await get(last);
      expect(await get(counter.notes.remote())).toEqual(["other", "first", "second"]);
    });

    test("a handle travels in values, and the actor ends with the last one", async () => {
      using made = makeCounter.remote(5);
      const counter = await get(made);
      const box = put({ inside: [counter] });
      release(made, counter);
      const { inside } = await get(box);
      const pid = await get(inside[0].pid.remote());
      const last = inside[0].add.remote(1);
      release(box, inside[0]);
      expect(await get(last)).toBe(6);
      await until(() => !isAlive(pid));
      expect(await actorCount()).toBe(0);
      expect(() => counter.add.remote(1)).toThrow(/released/);
      expect(() => JSON.stringify(counter)).toThrow(/cannot be turned into JSON/);
    });

    test("an actor keeps the refs that it is given", async () => {
      const counter = Counter.create();
      using ref = put("kept");
      await get(counter.hold.remote({ ref }));
      release(ref);
      expect(await get(counter.read.remote())).toBe("kept");
    });

    test("concurrency bounds the calls that run at once", async () => {
      const [log, gate] = [scratchFile(), scratchFile()];
      const counter = Counter.options({ concurrency: 3 }).create();
      const calls = range(7).map(() => counter.hang.remote(log.path, gate.path));
      await log.written(3);
      gate.open();
      expect(Math.max(...(await get(calls)))).toBe(3);
    });

    test("with restarts: 1 it survives one kill -9 and not a second", async () => {
      const [log, gate] = [scratchFile(), scratchFile()];
      const counter = Counter.options({ restarts: 1 }).create(put(100));
      await get(counter.add.remote(1));
      const running = counter.hang.remote(log.path, gate.path);
      const queued = range(3).map(() => counter.add.remote(1));
      process.kill(Number((await log.written())[0]), "SIGKILL");
      const error = await failureOf(running);
      expect(error).toBeInstanceOf(ActorDiedError);
      expect(error.message).toMatch(/Actor "counter" died on node .*SIGKILL/);
      expect(await get(queued)).toEqual([101, 102, 103]);
      expect(log.lines()).toHaveLength(1);

      await crash(counter);
      expect((await failureOf(counter.add.remote(1))).message).toMatch(/SIGKILL.*no restarts left/);
      const events = (await history("actors")).slice(-5).map(({ type }) => type);
      expect(events).toEqual(["created", "alive", "restarting", "alive", "died"]);
    });

    test.each([0, 300_000])("it resumes from a snapshot of %i bytes, which covers every ended call", async (size) => {
      const saved = Saved.create(size);
      using ref = put("kept");
      saved.hold.remote({ ref });
      release(ref);
      await get(range(20).map(() => saved.add.remote(1)));
      await failureOf(saved.fail.remote());
      await crash(saved);
      expect(await get([saved.add.remote(0), saved.read.remote()])).toEqual([21, "kept"]);
    });

    test("snapshotEvery leaves the later calls out", async () => {
      const saved = Saved.options({ snapshotEvery: 5 }).create();
      await get(range(7).map(() => saved.add.remote(1)));
      await crash(saved);
      expect(await get(saved.add.remote(0))).toBe(5);
    });

    test("a constructor or an init that throws fails every call with that error", async () => {
      expect(await get(Loaded.create("small").which.remote())).toBe("small");
      const broken = Broken.options({ restarts: 5 }).create();
      const early = await Promise.all(range(2).map(() => failureOf(broken.ping.remote())));
      for (const error of [...early, await failureOf(broken.ping.remote())]) {
        expect(error).toBeInstanceOf(TaskError);
        expect(error.message).toBe('The constructor of actor "broken" failed: TypeError: cannot be built');
        expect(error.cause).toBeInstanceOf(TypeError);
      }
      expect((await failureOf(Loaded.create("missing").which.remote())).cause.code).toBe("ENOMODEL");
    });

    test("an uncaught error outside a call ends the actor, and is its cause", async () => {
      const counter = Counter.create();
      await get(counter.throwLater.remote());
      await until(async () => (await actorCount()) === 0);
      const error = await failureOf(counter.add.remote(1));
      expect([error.code, error.cause.message]).toEqual(["ACTOR_DIED", "from a timer"]);
    });

    test("an uncaught error during a call ends it too, but not one that an earlier task left behind", async () => {
      const gate = scratchFile();
      const pids = await get([sloppy.remote(gate.path), sloppy.remote(gate.path)]);
      const counter = Counter.create();
      expect(pids).toContain(await get(counter.pid.remote()));
      gate.open();
      await gate.written(2);
      expect(await get(counter.add.remote(1))).toBe(1);
      expect(await failureOf(counter.strayError.remote())).toMatchObject({
        code: "ACTOR_DIED",
        message: expect.stringMatching(/stray/),
      });
    });

    test("cancelling a call, or its timeout, leaves the actor alive", async () => {
      const [log, gate] = [scratchFile(), scratchFile()];
      const counter = Counter.create(1);
      const running = counter.hang.remote(log.path, gate.path);
      const queued = counter.add.remote(100);
      await log.written();
      cancel([queued, running], { force: true });
      expect((await failureOf(running)).code).toBe("CANCELLED");
      expect((await failureOf(counter.deaf.options({ timeout: 20 }).remote(log.path))).code).toBe("TIMEOUT");
      const ref = gatedValue.remote(gate.path);
      expect((await failureOf(counter.await.options({ timeout: 20 }).remote({ ref }))).code).toBe("TIMEOUT");
      expect(await get(counter.add.remote(1))).toBe(2);
    });

    test("names find an actor, and a taken name, an unknown method and a dead actor fail by name", async () => {
      const [log, gate] = [scratchFile(), scratchFile()];
      const named = Counter.options({ name: "hits" });
      const counter = named.getOrCreate(1);
      expect(await get(named.getOrCreate(50).add.remote(1))).toBe(2);
      expect(await get(addByName.remote("hits"))).toBe(3);
      expect((await failureOf(named.create().add.remote(1))).message).toMatch(/name "hits" is taken/);
      await expect(getActor(Loaded, "hits")).rejects.toThrow(/of class "counter", not "loaded"/);
      expect(() => counter.subtract.remote(1)).toThrow(/no method "subtract". It has add, pid/);

      const running = counter.hang.remote(log.path, gate.path);
      const [pid] = await log.written();
      expect([await kill(counter), await kill(counter)]).toEqual([true, false]);
      for (const ref of [running, counter.add.remote(1)])
        expect((await failureOf(ref)).message).toBe('Actor "hits" has died because kill() was called.');
      await expect(getActor(Counter, "hits")).rejects.toThrow(/No live actor is named "hits"/);
      expect(await get(named.create(7).add.remote(1))).toBe(8);
      await until(() => !isAlive(Number(pid)));
    });

    test("bad declarations and options are refused at the call", () => {
      expect(() => actor("no-class", {})).toThrow(/must be a class/);
      expect(() =>
        actor(
          "half",
          class {
            snapshot() {}
          },
        ),
      ).toThrow(/only one of snapshot\(\) and restore\(\)/);
      expect(() => Counter.options({ restarts: -1 })).toThrow(/"restarts" of actor "counter"/);
      expect(() => Counter.options({ retries: 1 })).toThrow(/Unknown option "retries"/);
      expect(() => Counter.options({ detached: true }).create()).toThrow(/needs a "name"/);
      expect(() => Counter.getOrCreate()).toThrow(/needs a name/);
      expect(() => Counter.pool({ size: 0 })).toThrow(/"size"/);
    });

    test("forgotten handles are collected when work waits for what they hold", async () => {
      await get(range(2).map(() => Counter.options({ cpu: 1 }).create().add.remote(1)));
      expect(await get(oneCpu.remote())).toBe("ran");
    });

    test("a pool gives each call to an idle member, and replaces a dead one", async () => {
      const [log, gate] = [scratchFile(), scratchFile()];
      const pool = Counter.pool({ size: 3 });
      const busy = range(2).map(() => pool.hang.remote(log.path, gate.path));
      const taken = (await log.written(2)).map(Number);
      const free = new Set(await get(range(50).map(() => pool.pid.remote())));
      expect(new Set([...taken, ...free]).size).toBe(3);
      expect(free.size).toBe(1);

      process.kill(taken[0], "SIGKILL");
      await until(async () => (await history("actors")).at(-2).type === "restarting");
      expect((await status()).actors[0].nodes).toHaveLength(3);
      gate.open();
      const outcomes = await Promise.allSettled(busy.map((ref) => get(ref)));
      expect(outcomes.map(({ reason }) => reason?.code).sort()).toEqual(["ACTOR_DIED", undefined]);
      let count = 0;
      for await (const sum of pool.add.map(range(500).fill(0))) count += sum + 1;
      expect(count).toBe(500);
    });

    test("a pool whose members cannot start fails its calls", async () => {
      const error = await failureOf(Broken.pool({ size: 1 }, "exit").ping.remote());
      expect(error.message).toMatch(/exited with code 3.*die before they are ready/);
    });

    test("a generator method is a stream", async () => {
      const counter = Counter.create(2);
      const items = [];
      for await (const ref of counter.count.options({ ahead: 4 }).remote(12)) items.push(await get(ref));
      expect(items).toEqual(range(10).map((n) => n + 2));
    });
  },
  { env: { HEDDLE_CANCEL_GRACE: "200ms" } },
);
