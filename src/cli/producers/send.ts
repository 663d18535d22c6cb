import { untilReplicated, withInspector } from "../../cluster/admin/session.js";
import { type Sent, sendTo } from "../../http/inspect/send.js";
import { show } from "../../protocol/units.js";
import { printable } from "../../support/printable.js";
import { printOutcome } from "../output.js";
import { readWord } from "./messages.js";

export async function send(
  { key, name }: Pick<Sent, "key" | "name">,
  word: string | undefined,
  { json, ...flags }: Omit<Sent, "key" | "name"> & { json?: boolean },
): Promise<number> {
  const value = word === undefined ? null : readWord(word, "The value: ", ["value"]);
  const sent = await withInspector((inspector) => sendTo(inspector, { key, name, value, ...flags }));
  await untilReplicated();
  printOutcome(json, { sent }, () =>
    printable(sent ? `Sent ${show(name)} to ${show(key)}.` : `The run of ${show(key)} has ended.`),
  );
  return sent ? 0 : 1;
}
