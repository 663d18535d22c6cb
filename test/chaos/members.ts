import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const DRIVER = fileURLToPath(new URL("driver.ts", import.meta.url));
export const SETTINGS = {
  HEDDLE_HEARTBEAT: "500ms",
  HEDDLE_MISSED_HEARTBEATS: "10",
  HEDDLE_DRAIN_TIMEOUT: "2s",
  HEDDLE_CODE_KEEP: "0s",
};
/** A node that is silent for this long may be given up. A driver has three times as long. */
export const PATIENCE = 5000;

/** A replica, node or driver on a host of its own. It is started again whenever it ends. */
export class Member {
  command;
  /** Whether a fault has ended this life of it, and for how long faults have kept it from being heard. */
  doomed = false;
  silenced = 0;
  private retired = false;
  private lives = 0;
  readonly host;
  readonly done;

  constructor(
    private readonly run,
    readonly role,
    readonly name,
  ) {
    this.host = run.cluster.hosts[name];
    this.done = this.live();
  }

  get isReady() {
    return !this.command.hasEnded && this.hasStarted();
  }

  /** It is not started again. */
  retire() {
    this.retired = true;
  }

  private get readyFile() {
    return join(this.host.dir, `ready-${this.lives}`);
  }

  private hasStarted() {
    return this.role === "driver" ? this.command.stdout.length > 0 : existsSync(this.readyFile);
  }

  private arguments() {
    if (this.role === "driver") return ["run", DRIVER, `${this.run.seed} ${this.name} ${this.lives}`];
    const partition = this.name === "node-3" ? "east" : "default";
    const node = ["node", "--name", this.name, "--partition", partition, "--cpus", "3", "--listen", this.host.ipv4];
    return [...(this.role === "node" ? node : ["scheduler"]), "--ready-file", this.readyFile];
  }

  private async live() {
    while (!this.retired) {
      Object.assign(this, { lives: this.lives + 1, doomed: false, silenced: 0 });
      this.command = this.run.cluster.heddle(this.name, this.arguments(), SETTINGS);
      this.account(await this.command.ended);
      await sleep(300);
    }
  }

  private account({ code, signal, stdout, stderr }) {
    const { tally } = this.run;
    for (const line of stdout.split("\n").slice(0, -1)) {
      const { checked = 0, lost = [] } = JSON.parse(line);
      tally.checked += checked;
      tally.lost.push(...lost);
    }
    if (code === 0 && this.role === "driver") return void tally.jobs++;
    const lastWords = stderr.trimEnd().split("\n").slice(-15);
    // Nothing starts while a service or the scheduler is away, and a driver that is silent for long is rightly given up.
    const wasRefused = !this.hasStarted() && /Cannot reach |No scheduler .* answered/.test(lastWords.at(-1));
    const wasGivenUp = this.role === "driver" && this.silenced > 2 * PATIENCE && /given this process up/.test(stderr);
    if (!this.doomed && !wasRefused && !wasGivenUp)
      tally.problems.push(`${this.name} ended with ${code ?? signal}:\n${lastWords.join("\n")}`);
  }
}
