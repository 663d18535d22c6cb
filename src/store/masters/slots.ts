// The masters of a Redis Cluster's hash slots. One node is asked until it fails, since two that disagree for a moment
// would move connections back and forth.
import { randomInt } from "node:crypto";
import type { Redis } from "ioredis";
import { type HostAndPort, parseClusterUrl } from "../../config/redis-url.js";
import { pause } from "../../support/time.js";
import { ASK_EVERY, Informant, Watch } from "./watch.js";

interface SlotRange {
  first: number;
  last: number;
  /** The master, and then its replicas that have not failed. */
  nodes: [HostAndPort, ...HostAndPort[]];
}

type RawRange = [first: number, last: number, ...nodes: [host: string | null, port: number][]];

/** By URL, the nodes that were last heard of. They outlast a watch, whose successor may find the URL's own hosts dead. */
const learnt = new Map<string, HostAndPort[]>();

/** A node with no address is on the host that was `asked`. */
export async function readSlots(redis: Redis, asked = ""): Promise<SlotRange[]> {
  const ranges = (await redis.call("cluster", "slots")) as RawRange[];
  return ranges.map(([first, last, ...nodes]) => ({
    first,
    last,
    nodes: nodes.map(([host, port]) => ({ host: host || asked, port })) as SlotRange["nodes"],
  }));
}

async function ask(node: Redis, host: string): Promise<{ ranges: SlotRange[]; isUp: boolean }> {
  const [ranges, info] = await Promise.all([readSlots(node, host), node.call("cluster", "info")]).catch(
    (error: Error) => {
      throw /cluster support disabled/.test(error.message) ? new Error("it is not a Redis Cluster") : error;
    },
  );
  return { ranges, isUp: String(info).includes("cluster_state:ok") };
}

export class SlotWatch extends Watch {
  private ranges: SlotRange[] = [];
  private informant: Informant | undefined;

  constructor(url: string) {
    super(url);
    this.stopping.signal.addEventListener("abort", () => this.informant?.close());
    void this.keepAsking();
  }

  masterOf(slot: number): HostAndPort | undefined {
    return this.rangeOf(slot)?.nodes[0];
  }

  mayPromote(slot: number): boolean {
    return this.rangeOf(slot)?.nodes.length !== 1;
  }

  private rangeOf(slot: number): SlotRange | undefined {
    return this.ranges.find(({ first, last }) => first <= slot && slot <= last);
  }

  private async keepAsking(): Promise<void> {
    const { signal } = this.stopping;
    const { hosts, login } = parseClusterUrl(this.url);
    for (; !signal.aborted; await pause(ASK_EVERY, signal)) {
      const nodes = [...hosts, ...(learnt.get(this.url) ?? [])];
      // So that the processes of a large cluster do not all ask one node.
      nodes.push(...nodes.splice(0, randomInt(nodes.length)));
      let failure: Error | undefined;
      for (const node of nodes) {
        if (signal.aborted) return;
        this.informant = new Informant(this.url, node, login);
        failure = await this.listenTo(this.informant, node.host);
        this.informant.close();
      }
      this.failure = failure;
      this.tellFollowers();
    }
  }

  /** Gives why it is of no more use. One that is cut off from the others says that the cluster is down. */
  private async listenTo(informant: Informant, host: string): Promise<Error | undefined> {
    const { signal } = this.stopping;
    for (; !signal.aborted; await pause(ASK_EVERY, signal)) {
      const answer = await informant.ask((client) => ask(client, host));
      if (answer instanceof Error) return answer;
      if (!answer.isUp) return new Error("its cluster is down");
      this.ranges = answer.ranges;
      this.failure = undefined;
      const nodes = answer.ranges.flatMap((range) => range.nodes);
      learnt.set(this.url, [...new Map(nodes.map((node) => [`${node.host} ${node.port}`, node])).values()]);
      this.tellFollowers();
    }
    return undefined;
  }
}
