// Hands out a node's GPUs. The core only counts them, so what it admits may have to wait here for a device.
import { UsageError } from "../../../protocol/errors.js";
import type { AllocationId } from "../../../protocol/ids.js";
import { formatAmount, GPU, ONE } from "../../../protocol/resources.js";
import { show } from "../../../protocol/units.js";

export const VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES";
const MOST_DEVICES = 1024;

export interface Grant {
  readonly ids: readonly string[];
  /** Those that it shares with nobody. */
  readonly whole: readonly string[];
  /** The value of `CUDA_VISIBLE_DEVICES`. */
  readonly visible: string;
}

export const NO_DEVICES: Grant = { ids: [], whole: [], visible: "" };

/** The ids of the devices of a node that offers `amount`, and was itself started with `visible`. */
export function deviceIds(amount: number, visible: string | undefined): string[] {
  const count = Math.ceil(amount / ONE);
  const offer = `The node offers ${formatAmount(GPU, amount)}`;
  if (count > MOST_DEVICES) throw new UsageError(`${offer}, but that counts devices: offer ${MOST_DEVICES} at most.`);
  if (visible === undefined) return Array.from({ length: count }, (_, index) => String(index));
  const listed = visible.split(",").map((id) => id.trim());
  // CUDA stops at the first entry that names no device, and "-1" is the usual one.
  const end = listed.findIndex((id) => id === "" || id.startsWith("-"));
  const ids = [...new Set(end < 0 ? listed : listed.slice(0, end))];
  if (ids.length >= count) return ids.slice(0, count);
  throw new UsageError(
    `${offer}, but ${VISIBLE_DEVICES}=${show(visible)} names ${ids.length}: offer fewer, or change the variable.`,
  );
}

interface Device {
  readonly id: string;
  free: number;
}

export class Devices {
  private readonly devices: Device[];
  private readonly held = new Map<AllocationId, { grant: Grant; parts: [Device, number][] }>();
  private readonly waiting = new Map<AllocationId, () => void>();

  constructor(ids: readonly string[]) {
    this.devices = ids.map((id) => ({ id, free: ONE }));
  }

  get count(): number {
    return this.devices.length;
  }

  get free(): number {
    return this.devices.reduce((sum, { free }) => sum + free, 0);
  }

  isWaiting(allocation: AllocationId): boolean {
    return this.waiting.has(allocation);
  }

  /** What the allocation has, or can have now. If there is no room, `retry` is called when some is freed. */
  claim(allocation: AllocationId, amount: number, retry: () => void): Grant | undefined {
    const held = this.held.get(allocation);
    if (held) return held.grant;
    const parts = this.fit(amount);
    if (!parts) return void this.waiting.set(allocation, retry);
    this.waiting.delete(allocation);
    for (const [device, part] of parts) device.free -= part;
    const ids = parts.map(([{ id }]) => id);
    const grant = { ids, whole: ids.slice(0, Math.floor(amount / ONE)), visible: ids.join(",") };
    this.held.set(allocation, { grant, parts });
    return grant;
  }

  /** Frees what it has, or ends its wait. */
  release(allocation: AllocationId): void {
    if (this.devices.length === 0) return;
    const held = this.held.get(allocation);
    this.waiting.delete(allocation);
    if (!held) return;
    this.held.delete(allocation);
    for (const [device, part] of held.parts) device.free += part;
    for (const retry of [...this.waiting.values()]) retry();
  }

  /** A fraction goes to the fullest device that has room, which keeps the others whole. */
  private fit(amount: number): [Device, number][] | undefined {
    const count = Math.floor(amount / ONE);
    const fraction = amount % ONE;
    const whole = this.devices.filter(({ free }) => free === ONE).slice(0, count);
    if (whole.length < count) return undefined;
    const parts = whole.map((device): [Device, number] => [device, ONE]);
    if (fraction === 0) return parts;
    const [fullest] = this.devices
      .filter((device) => device.free >= fraction && !whole.includes(device))
      .sort((a, b) => a.free - b.free);
    return fullest && [...parts, [fullest, fraction]];
  }
}
