const COUNT = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, {
  weekday: "short",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const LAST_DATE = 8.64e15;

export const count = (value: number): string => COUNT.format(value);
export const compact = (value: number): string => COMPACT.format(value);
export const clock = (at: number): string => CLOCK.format(at);
export const day = (at: number): string => DAY.format(at);
export const moment = (at: number): string => (at > LAST_DATE ? "never" : MOMENT.format(at));

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(millis: number): string {
  const [unit, name]: [number, string] =
    millis < 1000 ? [1, "ms"] : millis < 120e3 ? [1e3, "s"] : millis < 7200e3 ? [60e3, "min"] : [3600e3, "h"];
  return `${Number((millis / unit).toPrecision(3))} ${name}`;
}

export function amount(resource: string, value: number): string {
  return resource === "memory" ? size(value) : count(value);
}

export function amounts(all: Record<string, number>): string[] {
  return Object.entries(all).map(([name, value]) => `${name}=${amount(name, value)}`);
}

/** Names that start with a colon are the scheduler's own. */
export function pairs(all: Record<string, string>): string[] {
  return Object.entries(all).flatMap(([name, value]) => (name.startsWith(":") ? [] : `${name}=${value}`));
}

/** Spells out what would be invisible, or would reorder the text around it. */
export function visible(text: string): string {
  return text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function shortened(text: string, most: number): string {
  const chars = [...visible(text)];
  return chars.length > most ? `${chars.slice(0, most - 1).join("")}…` : chars.join("");
}

export function sum<Item>(items: readonly Item[], pick: (item: Item) => number): number {
  return items.reduce((total, item) => total + pick(item), 0);
}
