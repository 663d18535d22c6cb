// What both kinds of slot do to get devices for their work.
import type { RunOrder } from "../../../protocol/frames.js";
import type { AttemptFailure } from "../../../protocol/messages.js";
import { subjectOf } from "../../../protocol/spec-traits.js";
import { amountOf, formatAmount, GPU, ONE } from "../../../protocol/resources.js";
import { show } from "../../../protocol/units.js";
import { type Devices, type Grant, NO_DEVICES } from "./devices.js";
import type { Reporter } from "../reporter.js";
import type { Work } from "../work.js";

/** The failure of work that can never have its devices, as when the node was resized past those that it knows. */
export function lackOfDevices({ count }: Devices, { spec }: RunOrder, nodeName: string): AttemptFailure | undefined {
  const amount = amountOf(spec.demand, GPU);
  if (amount <= count * ONE) return undefined;
  const need = formatAmount(GPU, amount);
  const message = `${subjectOf(spec)} needs ${need}, but node ${show(nodeName)} was started with gpu=${count}, and resizing adds no devices. Start it again with --resource ${need}.`;
  return { kind: "fatal", error: { code: "REJECTED", message }, names: [] };
}

/** Undefined if `work` has to wait, until `retry` is called with `waiter`. */
export function claimDevices<Waiter>(
  { devices, reporter }: { devices: Devices; reporter: Reporter },
  { allocation, spec }: RunOrder,
  work: Work,
  waiter: Waiter,
  retry: (waiter: Waiter) => void,
): Grant | undefined {
  const amount = devices.count > 0 ? amountOf(spec.demand, GPU) : 0;
  if (amount === 0) return NO_DEVICES;
  const hasWaited = devices.isWaiting(allocation);
  const grant = devices.claim(allocation, amount, () => retry(waiter));
  if (!grant && !hasWaited && devices.free >= amount) {
    const text = `(Waiting for ${formatAmount(GPU, amount)}: what is free on this node is split among its devices.)`;
    reporter.print(work, { type: "log", stream: "stderr", text });
  }
  return grant;
}
