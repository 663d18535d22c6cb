// How a driver or a node reaches its partition, on the services and embedded alike.
import { randomBytes } from "node:crypto";
import type { Caller } from "../protocol/access.js";
import { messageOf } from "../protocol/errors.js";
import type { EventPage, Topic } from "../protocol/events.js";
import type { ClientReply, Frame, Welcome } from "../protocol/frames.js";
import type { Address } from "../protocol/ids.js";
import { type Envelope, type Hello, PROTOCOL_VERSION } from "../protocol/messages.js";
import type { Status } from "../protocol/status.js";
import { reviveError } from "../protocol/values/thrown.js";
import type { Blobs } from "../support/blobs.js";
import { deferred, within } from "../support/time.js";

const HELLO_INTERVAL = 1000;

export interface Channel {
  /** Resolves once a service has the envelope. One that is sent `again` may be left out while nobody would read it. */
  send(envelope: Envelope, again?: boolean): Promise<void>;
  /** Beats for a driver even while its thread is busy. `progress` holds its handled batch and confirmed frame. */
  keepAlive(welcome: Welcome, progress: Float64Array): void;
  close(): Promise<void>;
}

export interface Link {
  /** Names the partition and where it is, for messages. */
  readonly description: string;
  readonly blobs: Blobs;
  /** Whether its executors see this process's files. */
  readonly sharesDisk?: boolean;
  /** Whether its executors run in this process, and so need no code shipped. */
  readonly sharesProcess?: boolean;
  /** Whether the core runs in this process. */
  readonly isEmbedded?: boolean;
  open(address: Address, role: Hello["profile"]["role"], onFrame: (frame: Frame) => void): Promise<Channel>;
  status(): Promise<Status>;
  /** The first few stored pages that have events past the one numbered `after`. */
  events(topic: Topic, after: number): Promise<EventPage[]>;
  /** Resolves once what the store has now would outlast a failover. */
  replicated?(): Promise<void>;
  /** The partition of a deployment's key, if that is another, with what opens a link to it. */
  elsewhere?(deployment: string, key: string): Promise<{ partition: string; open: () => Promise<Link> } | undefined>;
  /** Whose token it is. An embedded cluster has none. */
  callerOf?(token: string): Promise<Caller>;
  close(): Promise<void>;
}

export interface Membership {
  address: Address;
  channel: Channel;
  welcome: Welcome;
}

export function newAddress(): Address {
  return randomBytes(9).toString("hex") as Address;
}

/** Passes a reply on to user code: at once, unless it acknowledges what a failover could still lose. */
export function onceReplicated(link: Link, reply: ClientReply, deliver: (reply: ClientReply) => void): void {
  if (reply.type !== "response" || !reply.awaitsReplicas || !link.replicated) return deliver(reply);
  link.replicated().then(
    () => deliver(reply),
    (error: unknown) => deliver({ ...reply, error: { code: "CONNECTION", message: messageOf(error) } }),
  );
}

/** Says hello until it is answered. `onSilence` is called each second meanwhile, and gives up by throwing. */
export async function join(
  link: Link,
  profile: Hello["profile"],
  onFrame: (frame: Frame) => void,
  onSilence: (millis: number) => void,
): Promise<Membership> {
  const address = newAddress();
  const answer = deferred<Welcome>();
  const channel = await link.open(address, profile.role, (frame) => {
    if (frame.type === "welcome") return answer.resolve(frame);
    if (frame.type === "gone") answer.reject(reviveError(frame.error));
    onFrame(frame);
  });
  try {
    let sending = false;
    for (let tries = 0; ; onSilence(++tries * HELLO_INTERVAL)) {
      if (!sending) {
        sending = true;
        const sent = channel.send({ kind: "hello", protocol: PROTOCOL_VERSION, address, profile }, tries > 0);
        void sent.catch(() => {}).then(() => (sending = false));
      }
      const welcome = await within(HELLO_INTERVAL, answer.promise);
      if (welcome) return { address, channel, welcome };
    }
  } catch (error) {
    await channel.close();
    throw error;
  }
}
