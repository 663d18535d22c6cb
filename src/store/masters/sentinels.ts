// The master that Sentinels name. ioredis's own connector believes the first Sentinel that answers, moves each connection
// by itself, misses a switch while it subscribes, and hides why a Sentinel refused it.
import type { Redis } from "ioredis";
import { type HostAndPort, parseSentinelUrl } from "../../config/redis-url.js";
import { show } from "../../protocol/units.js";
import { pause } from "../../support/time.js";
import { ASK_EVERY, Informant, Watch } from "./watch.js";

interface Master extends HostAndPort {
  /** Each failover has a higher one. */
  epoch: number;
  /** Whether it has a replica that a failover could choose. */
  hasCandidate: boolean;
}

export class SentinelWatch extends Watch {
  private master: Master | undefined;
  /** With most Sentinels out of reach, one has to assume so. */
  private hasCandidate = true;
  private readonly answers: (Master | Error | undefined)[];

  constructor(url: string) {
    super(url);
    const { hosts, sentinelLogin, name } = parseSentinelUrl(url);
    this.answers = hosts.map(() => undefined);
    hosts.forEach((host, index) => void this.keepAsking(new Informant(url, host, sentinelLogin), name, index));
  }

  masterOf(): HostAndPort | undefined {
    return this.master;
  }

  mayPromote(): boolean {
    return this.hasCandidate;
  }

  private async keepAsking(sentinel: Informant, name: string, index: number): Promise<void> {
    const { signal } = this.stopping;
    signal.addEventListener("abort", () => sentinel.close());
    for (; !signal.aborted; await pause(ASK_EVERY, signal)) {
      this.answers[index] = await sentinel.ask((client) => ask(client, name));
      this.conclude();
    }
  }

  /** While no Sentinel answers, connections stay with the master that they have. */
  private conclude(): void {
    const { answers } = this;
    const masters = answers.filter((answer): answer is Master => answer !== undefined && !(answer instanceof Error));
    if (answers.includes(undefined) && masters.length <= answers.length / 2) return;
    this.master = masters.sort((a, b) => b.epoch - a.epoch)[0] ?? this.master;
    this.hasCandidate =
      masters.length < answers.length / 2 ||
      masters.some((each) => each.epoch === this.master?.epoch && each.hasCandidate);
    this.failure = masters.length > 0 ? undefined : (answers[0] as Error);
    this.tellFollowers();
  }
}

function fieldOf(state: string[], name: string): string {
  return state[state.indexOf(name) + 1] as string;
}

/** Sentinel's own rules. */
function isCandidate(replica: string[], master: string[]): boolean {
  const longestGap = 10 * Number(fieldOf(master, "down-after-milliseconds"));
  const isStale = Number(fieldOf(replica, "master-link-down-time")) > longestGap;
  return (
    !isStale && !/s_down|disconnected/.test(fieldOf(replica, "flags")) && fieldOf(replica, "slave-priority") !== "0"
  );
}

async function ask(sentinel: Redis, name: string): Promise<Master> {
  // In this order, an old address never comes with a new epoch.
  const [state, [host, port], replicas] = (await Promise.all([
    sentinel.call("sentinel", "master", name),
    sentinel.call("sentinel", "get-master-addr-by-name", name),
    sentinel.call("sentinel", "replicas", name),
  ]).catch((error: Error) => {
    if (/No such master/.test(error.message)) throw new Error(`its Sentinels know no master ${show(name)}`);
    throw /unknown command/.test(error.message) ? new Error("it is not a Sentinel") : error;
  })) as [string[], [string, string], string[][]];
  const hasCandidate = replicas.some((replica) => isCandidate(replica, state));
  return { host, port: Number(port), epoch: Number(fieldOf(state, "config-epoch")), hasCandidate };
}
