// A queue's properties. YuniKorn answers a value that it cannot use with the default, not with the inherited one.
import type { Millis } from "../../protocol/ids.js";
import { byName } from "../../protocol/resources.js";
import type { QueueProperties } from "../../protocol/tenants.js";
import type { Value } from "../yaml/document.js";
import { quote } from "../yaml/reporter.js";
import { entriesOf, textOf } from "../yaml/values.js";
import type { Place } from "./place.js";

type Setting = Omit<QueueProperties, "others">;

interface Property {
  read(text: string): Setting | undefined;
  fallback: string;
  expected: string;
}

const MILLIS = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 60e3, h: 3600e3 };
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy;
const LONGEST_DURATION = 2 ** 63 / 1e6;

/** A duration as Go writes it, rounded up. NaN if it is negative or is none. */
function durationIn(text: string): Millis {
  const unsigned = text.replace(/^\+/, "");
  if (unsigned === "0") return 0;
  let millis = 0;
  let length = 0;
  for (const [part, count, unit] of unsigned.matchAll(DURATION_PART)) {
    millis += Number(count) * MILLIS[unit as keyof typeof MILLIS];
    length += part.length;
  }
  const isValid = length > 0 && length === unsigned.length && millis < LONGEST_DURATION;
  // Without the error of binary fractions, by which 1.1 s is more than 1100 ms.
  return isValid ? Math.ceil(Number(millis.toPrecision(15))) : NaN;
}

/** The first choice is the default. */
function oneOf(choices: Record<string, Setting>): Property {
  const settings = new Map(Object.entries(choices));
  const words = [...settings.keys()];
  return { read: (text) => settings.get(text.toLowerCase()), fallback: words[0] ?? "", expected: words.join(" or ") };
}

const PROPERTIES = new Map<string, Property>(
  Object.entries({
    "application.sort.policy": oneOf({ fifo: { sortPolicy: "fifo" }, fair: { sortPolicy: "fair" } }),
    "application.sort.priority": oneOf({ enabled: { sortsByPriority: true }, disabled: { sortsByPriority: false } }),
    "priority.policy": oneOf({ default: { isPriorityFence: false }, fence: { isPriorityFence: true } }),
    "priority.offset": {
      read(text: string) {
        const offset = /^[+-]?\d+$/.test(text) ? Number(text) : NaN;
        return (offset | 0) === offset ? { priorityOffset: offset | 0 } : undefined;
      },
      fallback: "0",
      expected: "a whole number of 32 bits",
    },
    "preemption.policy": oneOf({
      default: { preemptionPolicy: "default" },
      fence: { preemptionPolicy: "fence" },
      disabled: { preemptionPolicy: "disabled" },
    }),
    "preemption.delay": {
      read: (text: string) => (durationIn(text) > 0 ? { preemptionDelay: durationIn(text) } : undefined),
      fallback: "30s",
      expected: "a positive duration such as 45s or 1m30s",
    },
    "quota.preemption.delay": {
      read: (text: string) => (durationIn(text) >= 0 ? { quotaPreemptionDelay: durationIn(text) } : undefined),
      fallback: "0",
      expected: "a duration such as 15m",
    },
  }),
);

export function readProperties(value: Value, at: Place): QueueProperties {
  const settings: Setting = {};
  const others: [string, string][] = [];
  for (const [key, given] of entriesOf(value, "properties", at)) {
    const text = textOf(given, `the property ${quote(key)}`, at);
    const property = PROPERTIES.get(key);
    if (!property) others.push([key, text]);
    if (!property || text === "") continue;
    const setting = property.read(text);
    if (!setting) {
      const cause = text === "stateaware" ? "is retired" : "is not understood";
      at.warn(given, `${key} ${quote(text)} ${cause}, so ${property.fallback} is used. Write ${property.expected}.`);
    }
    Object.assign(settings, setting ?? property.read(property.fallback));
  }
  return { ...settings, others: byName(others) };
}
