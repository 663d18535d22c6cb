// Reads the autoscaler's YAML file.
import { HeddleError, UsageError } from "../protocol/errors.js";
import { CPU, type Labels, MEMORY, parseAmount, parseExecutorType, parseLabels } from "../protocol/resources.js";
import { MIB, numberIn, parseCount, parseInterval } from "../protocol/units.js";
import type { Bounds } from "../config/yaml/bounds.js";
import { readDocument, type Value } from "../config/yaml/document.js";
import { quote, Reporter } from "../config/yaml/reporter.js";
import { readYamlText } from "../config/yaml/text.js";
import { entriesOf, fieldsOf, isBlank, refuseType, textOf } from "../config/yaml/values.js";
import { parseName } from "../config/settings.js";
import { checkArgv, splitArgv } from "./argv.js";
import { DEFAULT_IDLE, DEFAULT_START_TIMEOUT, MOST_NODES, nodeType, TYPE_LABEL } from "./node-types.js";
import type { Argv, Commands, NodeType, Scaling } from "./node-types.js";

const FEWER = "Declare fewer node types.";
export const BOUNDS: Bounds = { bytes: MIB, lexemes: 100_000, values: 20_000, ifTooLarge: FEWER, ifTooMany: FEWER };
const MOST_NAMES = 64;
const SHARED_KEYS = ["max", "start", "stop", "startTimeout"] as const;
const TYPE_KEYS = ["cpus", "memory", "resources", "labels", "executors", "min", ...SHARED_KEYS] as const;

type Parse<T> = (text: string, what: string) => T;
type Shared = Commands & Pick<NodeType, "startTimeout">;

export function parseNodeCount(text: string, what: string): number {
  const count = parseCount(text, what);
  if (count <= MOST_NODES) return count;
  throw new UsageError(`${what} must be at most ${MOST_NODES}, not ${count}.`);
}

/** It has to come through `--label name=value` as it is. */
export function checkLabel([name, value]: Labels[number], what: string): Labels[number] {
  if (name === TYPE_LABEL || name.startsWith(":"))
    throw new UsageError(`${what}: the label ${quote(name)} is heddle's own. Choose another name.`);
  if (/[=\0]/.test(name) || value.includes("\0") || name !== name.trim() || value !== value.trim())
    throw new UsageError(
      `${what}: the label ${quote(name)} has "=" in its name, a NUL, or a space at an end. Remove it.`,
    );
  return parseLabels({ [name]: value }, what)[0] as Labels[number];
}

class FileReader {
  readonly at: Reporter = new Reporter();

  scaling(document: Value): Scaling {
    const fields = fieldsOf(document, "the file", ["types", "idle", ...SHARED_KEYS], this.at);
    const shared = this.shared(fields, "", { start: undefined, stop: undefined, startTimeout: DEFAULT_START_TIMEOUT });
    const types = [...entriesOf(fields.types, "types", this.at)].map(([name, type]) => this.type(name, type, shared));
    if (types.length === 0) this.at.refuse(fields.types, "there is no node type. Declare one under `types:`.");
    const max = this.read(fields.max, "max", parseNodeCount) ?? MOST_NODES;
    const least = types.reduce((sum, { min }) => sum + min, 0);
    if (least > max) this.at.refuse(fields.max, `max is ${max}, but the types' min add up to ${least}. Raise it.`);
    return { types, max, idle: this.read(fields.idle, "idle", parseInterval) ?? DEFAULT_IDLE, stop: shared.stop };
  }

  private type(name: string, value: Value, shared: Shared): NodeType {
    const of = `types.${this.located(value, () => parseName(name, "A type's name"))}`;
    const fields = fieldsOf(value, of, TYPE_KEYS, this.at);
    const needed = <T>(key: "cpus" | "max", parse: Parse<T>): T =>
      this.read(fields[key], `${of}.${key}`, parse) ?? this.at.refuse(value, `${of} has no ${key}. Give it a number.`);
    const cpus = needed("cpus", (text, what) => parseAmount(CPU, numberIn(text), what));
    if (cpus === 0) this.at.refuse(fields.cpus, `${of}.cpus must be above 0.`);
    const memory = this.read(fields.memory, `${of}.memory`, (text, what) => parseAmount(MEMORY, text, what));
    const resources = this.pairs(fields.resources, `${of}.resources`, (key, text, what) => {
      if (key === CPU || key === MEMORY) throw new UsageError(`${what} has a key of its own: use cpus or memory.`);
      return [key, parseAmount(key, numberIn(text), what)] as const;
    });
    const executors = this.pairs(fields.executors, `${of}.executors`, (key, command, what) => {
      if (!command.trim()) throw new UsageError(`${what} has no command: give one, such as "python3 tasks.py".`);
      return [parseExecutorType(key, `A name in ${of}.executors`), command] as const;
    });
    const max = needed("max", parseNodeCount);
    const min = this.read(fields.min, `${of}.min`, parseNodeCount) ?? 0;
    if (min > max) this.at.refuse(fields.min, `${of}.min is above its max of ${max}. Lower it.`);
    return nodeType({
      name,
      amounts: [[CPU, cpus], ...(memory === undefined ? [] : [[MEMORY, memory] as const]), ...resources],
      labels: this.pairs(fields.labels, `${of}.labels`, (key, text) => checkLabel([key, text], `${of}.labels`)),
      executors: Object.fromEntries(executors),
      min,
      max,
      ...this.shared(fields, `${of}.`, shared),
    });
  }

  private shared(fields: Record<keyof Shared, Value>, prefix: string, or: Shared): Shared {
    return {
      start: this.argv(fields.start, `${prefix}start`) ?? or.start,
      stop: this.argv(fields.stop, `${prefix}stop`) ?? or.stop,
      startTimeout: this.read(fields.startTimeout, `${prefix}startTimeout`, parseInterval) ?? or.startTimeout,
    };
  }

  private argv(value: Value, what: string): Argv | undefined {
    if (value.kind !== "list") return this.read(value, what, splitArgv);
    const words = value.items.map((item) =>
      item.kind === "text" ? item.text : refuseType(item, `an argument of ${what}`, 'it in quotes: "{name}"', this.at),
    );
    return this.located(value, () => checkArgv(words, what));
  }

  private pairs<T>(value: Value, what: string, parse: (key: string, text: string, what: string) => T): T[] {
    const entries = [...entriesOf(value, what, this.at)];
    if (entries.length > MOST_NAMES) this.at.refuse(value, `${what} has more than ${MOST_NAMES} names. Give fewer.`);
    return entries.map(([key, each]) => {
      const place = `${quote(key)} in ${what}`;
      const text = textOf(each, place, this.at);
      return this.located(each, () => parse(key, text, place));
    });
  }

  private read<T>(value: Value, what: string, parse: Parse<T>): T | undefined {
    const text = textOf(value, what, this.at);
    return isBlank(value) ? undefined : this.located(value, () => parse(text, what));
  }

  private located<T>(value: Value, parse: () => T): T {
    try {
      return parse();
    } catch (error) {
      if (error instanceof HeddleError) this.at.refuse(value, error.message);
      throw error;
    }
  }
}

/** Throws `UsageError`, which starts with the line. */
export function parseScalingFile(bytes: Uint8Array): Scaling & { warnings: string[] } {
  const reader = new FileReader();
  const scaling = reader.scaling(readDocument(readYamlText(bytes, BOUNDS), BOUNDS, reader.at));
  return { ...scaling, warnings: reader.at.warnings() };
}
