import type { Link } from "../../link/link.js";
import type { Log } from "../../support/log.js";
import { after, deferred } from "../../support/time.js";
import { type NodeConfig, removeFolder } from "./config.js";
import type { Peers } from "./objects/peers.js";
import type { ExecutorProcess } from "./executors/process.js";
import { Session } from "./session.js";

/** The daemon on a machine. When the core gives it up, it kills its executors and joins again as a new sender. */
export class NodeDaemon {
  private readonly firstJoin = deferred();
  /** Resolves once it can be given work. */
  readonly ready = this.firstJoin.promise;
  /** Resolves when it has stopped, and rejects if it never can join. */
  readonly done: Promise<void>;
  private readonly stopping = new AbortController();
  private readonly halting = new AbortController();

  constructor(
    private readonly config: NodeConfig,
    private readonly link: Link,
    private readonly log: Log,
    private readonly spares: ExecutorProcess[],
    private readonly peers?: Peers,
  ) {
    this.done = this.live().finally(() => {
      for (const spare of this.spares) spare.kill();
      removeFolder(config.folder);
    });
    this.done.catch(this.firstJoin.reject);
  }

  /** Lets running tasks end, up to the drain timeout, and leaves. */
  drain(): Promise<void> {
    this.stopping.abort();
    return this.done;
  }

  /** Kills running tasks, which are not charged a retry, and leaves. */
  halt(): Promise<void> {
    this.halting.abort();
    return this.drain();
  }

  private async live(): Promise<void> {
    const { config, link, spares, peers, log } = this;
    const { signal } = this.stopping;
    const stopped = new Promise<undefined>((resolve) => signal.addEventListener("abort", () => resolve(undefined)));
    while (!signal.aborted) {
      const session = await Session.open({ config, link, spares, peers, log }, signal).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
      if (!session) return;
      void session.flushed().then(() => {
        log.info(`Node "${config.profile.name}" has joined ${link.description}.`);
        this.firstJoin.resolve();
      });
      const reason = await Promise.race([session.dismissed, session.decommissioned, stopped]);
      if (reason === undefined) {
        this.stopping.abort();
        const timeUp = new AbortController();
        const cancel = after(config.drainTimeout, () => timeUp.abort());
        const halt = this.halting.signal;
        await session.leave(AbortSignal.any([timeUp.signal, halt]), halt).finally(cancel);
      } else {
        log.warn(`Joining again. ${reason}`);
      }
      await session.close();
    }
  }
}
