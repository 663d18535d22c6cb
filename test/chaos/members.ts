import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { TcpProxy } from "../support/proxy.js";

const DRIVER = fileURLToPath(new URL("driver.ts", import.meta.url));
const SETTINGS = { HEDDLE_HEARTBEAT: "500ms", HEDDLE_MISSED_HEARTBEATS: "10", HEDDLE_DRAIN_TIMEOUT: "2s" };
/** A process that is silent for this long may be given up. */
export const PATIENCE = 5000;

/** A replica, node or driver with its own way to the services. It is started again whenever it ends. */
export class Member {
  command;
  /** Whether a fault has ended this life of it, and for how long faults have kept it from being heard. */
  doomed = false;
  silenced = 0;
  private retired = false;
  private lives = 0;
  readonly done;

  private constructor(
    private readonly run,
    readonly role,
    readonly name,
    readonly proxies,
  ) {
    this.done = this.live();
  }

  static async start(run, role, name) {
    const { HEDDLE_REDIS_URL, HEDDLE_S3_ENDPOINT } = run.rig.env;
    const proxies = { redis: await TcpProxy.open(HEDDLE_REDIS_URL), s3: await TcpProxy.open(HEDDLE_S3_ENDPOINT) };
    return new Member(run, role, name, proxies);
  }

  get isReady() {
    return !this.command.hasEnded && this.hasStarted();
  }

  /** It is not started again. */
  retire() {
    this.retired = true;
  }

  private get readyFile() {
    return join(this.run.rig.dir, `ready-${this.name}-${this.lives}`);
  }

  private hasStarted() {
    return this.role === "driver" ? this.command.stdout.length > 0 : existsSync(this.readyFile);
  }

  private arguments() {
    const { rig, seed } = this.run;
    if (this.role === "driver") return ["run", DRIVER, `${seed} ${this.name} ${this.lives}`];
    const own = this.role === "node" ? ["node", "--name", this.name, "--cpus", "2", "--dir", rig.dir] : ["scheduler"];
    return [...own, "--ready-file", this.readyFile];
  }

  private async live() {
    const { redis, s3 } = this.proxies;
    const env = { ...SETTINGS, HEDDLE_REDIS_URL: redis.url, HEDDLE_S3_ENDPOINT: s3.url };
    while (!this.retired) {
      Object.assign(this, { lives: this.lives + 1, doomed: false, silenced: 0 });
      this.command = this.run.rig.heddle(this.arguments(), env);
      this.account(await this.command.ended);
      await sleep(300);
    }
  }

  private account(code) {
    const { tally } = this.run;
    const { stdout, stderr } = this.command;
    for (const { checked = 0, lost = [] } of stdout.map((line) => JSON.parse(line))) {
      tally.checked += checked;
      tally.lost.push(...lost);
    }
    if (code === 0 && this.role === "driver") return void tally.jobs++;
    const lastWords = stderr.slice(-15).join("\n");
    // Nothing starts while a service is away, and a driver that is silent for long is rightly given up.
    const wasRefused = stdout.length === 0 && /Cannot reach .*: start it/.test(stderr.at(-1));
    const wasGivenUp =
      this.role === "driver" && this.silenced > PATIENCE / 2 && /given this process up/.test(lastWords);
    if (!this.doomed && !wasRefused && !wasGivenUp)
      tally.problems.push(`${this.name} ended with ${code}:\n${lastWords}`);
  }
}
