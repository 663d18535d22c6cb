import { parseName } from "../../config/settings.js";
import { checkKeys, parseText } from "../../protocol/checks.js";
import { RejectedError } from "../../protocol/errors.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import { LONGEST_STORED_KEY, parseKey } from "../../protocol/submissions.js";
import { formatSize, show } from "../../protocol/units.js";
import { encodeValue } from "../../protocol/values/values.js";
import type { Sending } from "../../protocol/workflows.js";
import { currentScope } from "../context.js";
import { Ref } from "../objects/ref.js";
import { atKey } from "../submissions.js";
import { runIfAny } from "./calls.js";
import { LONGEST_NAME, runStep } from "./steps.js";

/** The options of `send`. */
export interface SendOptions {
  /** A second message with this id to the same run does not count, so it is safe to send it again. */
  id?: string;
  /** For the key of a producer's message. */
  deployment?: string;
}

export function encodeMail(name: string, value: unknown): Uint8Array {
  const subject = `The message ${show(name)}`;
  const remedy = "keep() the value under a name, and send that.";
  const refuseRef = (each: unknown): undefined => {
    if (Ref.stateOf(each)) throw new RejectedError(`${subject} cannot contain a ref: ${remedy}`);
  };
  const { bytes } = encodeValue(
    [[value], []],
    refuseRef,
    (path) => `${subject}, at value${path.slice(2).join("")},`,
    2,
  );
  if (bytes.length <= INLINE_LIMIT) return bytes;
  throw new RejectedError(
    `${subject} has ${formatSize(bytes.length)}, and the limit is ${formatSize(INLINE_LIMIT)}: ${remedy}`,
  );
}

function parseSending(key: string, name: string, value: unknown, { id, deployment }: SendOptions): Sending {
  return {
    key: parseText(key, "The key to send to", LONGEST_STORED_KEY),
    deployment: deployment === undefined ? null : parseName(deployment, "The deployment to send to"),
    name: parseText(name, "The name of a message", LONGEST_NAME),
    id: id === undefined ? null : parseKey(id, "The id of a message"),
    bytes: encodeMail(name, value),
  };
}

async function post(to: string | Ref, sending: Sending): Promise<boolean> {
  const scope = currentScope("send()").scopeOf(to);
  const again =
    sending.id === null ? `With an "id", sending it again would be safe.` : "Its id makes it safe to send it again.";
  const waiting = { call: "send()", consequence: `It is unknown whether the message was stored. ${again}` };
  return (await atKey(scope, sending, waiting, (at) => at.ask({ op: "send", ...sending }))) === true;
}

/**
 * Sends a message to the workflow that has this key or this ref, for its `receive`. It is kept until then, and for a day
 * if there is no such run yet. False if the key's run has ended.
 */
export async function send(
  to: string | Ref,
  name: string,
  value?: unknown,
  options: SendOptions = {},
): Promise<boolean> {
  checkKeys(options, ["id", "deployment"], "send()");
  const sending = parseSending(to instanceof Ref ? to.id : to, name, value, options);
  const run = runIfAny();
  if (!run) return post(to, sending);
  return (await runStep(run, `send ${name}`, ({ key }) => post(to, { ...sending, id: sending.id ?? key }))) as boolean;
}
