// Joins a list of features into what the kernel calls.
import { RejectedError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { ListName, Rows } from "../protocol/lists.js";
import type { Setup } from "../state/policy.js";
import { loadOrder } from "../state/stored.js";
import { Tables } from "../state/tables.js";
import type {
  Feature,
  HandleRules,
  InputHandler,
  MessageHandler,
  Notices,
  Queries,
  QuestionHandler,
  RequestHandler,
  StoredForm,
} from "./feature.js";
import type { Lister } from "./listers.js";

export type Hooks = Notices<Tables> & Queries<Tables>;

type Hook = (a: unknown, b: unknown, c: unknown, d: unknown, e: unknown) => unknown;

const NOTICES: Record<keyof Notices<Tables>, 0> = {
  taskAdded: 0,
  taskMoved: 0,
  accountAttempt: 0,
  assigning: 0,
  heard: 0,
  reported: 0,
  jobAdded: 0,
  jobMoved: 0,
  nodeChanged: 0,
  localBlob: 0,
  record: 0,
  askedToWait: 0,
  release: 0,
  tick: 0,
};
const QUERIES: Record<keyof Queries<Tables>, 0> = {
  checkCall: 0,
  checkTerms: 0,
  checkRequest: 0,
  takeReady: 0,
  holdBack: 0,
  isAhead: 0,
  takeCancel: 0,
  takeSuspension: 0,
  takeFailure: 0,
  taskOutcome: 0,
  isExcused: 0,
  isLimited: 0,
  placeJob: 0,
  turns: 0,
  decide: 0,
  awaitedRoom: 0,
  keepsBlob: 0,
  keptCode: 0,
  canRemake: 0,
  defer: 0,
};

/** From the end of the list to its start, so that a feature is asked before those that it needs. */
function joinHooks(list: readonly Feature[], name: keyof Hooks): Hook {
  const hooks = list.flatMap((feature) => (feature.hooks?.[name] as Hook | undefined) ?? []).reverse();
  const isQuery = name in QUERIES;
  if (hooks.length === 1) return hooks[0] as Hook;
  return (a, b, c, d, e) => {
    for (const hook of hooks) {
      const answer = hook(a, b, c, d, e);
      if (answer && isQuery) return answer;
    }
    return undefined;
  };
}

function merge<Value>(parts: (object | undefined)[]): Map<string, Value> {
  const entries = parts.flatMap((part) => Object.entries(part ?? {}) as [string, Value][]);
  const twice = entries.find(([name], index) => entries.findIndex(([other]) => other === name) < index);
  if (twice) throw new Error(`"${twice[0]}" is defined twice among the kernel and its features.`);
  return new Map(entries);
}

export function handlerIn<Handler>(handlers: ReadonlyMap<string, Handler>, name: string): Handler {
  const handler = handlers.get(name);
  if (!handler)
    throw new RejectedError(`No feature of this scheduler handles "${name}". Install the same heddle everywhere.`);
  return handler;
}

export class FeatureSet {
  readonly hooks: Hooks;
  readonly forms: ReadonlyMap<string, StoredForm>;
  /** Of the kernel and the features, in the order in which they are loaded. */
  readonly tableNames: readonly string[];
  readonly requests: ReadonlyMap<string, RequestHandler>;
  readonly messages: ReadonlyMap<string, MessageHandler>;
  readonly inputs: ReadonlyMap<string, InputHandler>;
  readonly questions: ReadonlyMap<string, QuestionHandler>;
  readonly lists: ReadonlyMap<string, Lister<Tables, unknown, Rows[ListName]>>;
  readonly handles: ReadonlyMap<string, HandleRules>;
  /** Each `dueAt`, since every step asks them. */
  readonly clocks: readonly ((tables: Tables) => Millis)[];

  constructor(readonly list: readonly Feature[]) {
    list.forEach(({ name, needs }, index) => {
      const missing = needs.find((need) => !list.slice(0, index).some((other) => other.name === need));
      if (missing) throw new Error(`The feature "${name}" needs "${missing}" before it in the list.`);
    });
    const names = Object.keys({ ...NOTICES, ...QUERIES }) as (keyof Hooks)[];
    this.hooks = Object.fromEntries(names.map((name) => [name, joinHooks(list, name)])) as unknown as Hooks;
    this.forms = merge(list.map(({ tables }) => tables));
    this.tableNames = loadOrder(this.forms);
    this.clocks = list.flatMap(({ dueAt }) => dueAt ?? []);
    this.requests = merge(list.map(({ requests }) => requests));
    this.messages = merge(list.map(({ messages }) => messages));
    this.inputs = merge(list.map(({ inputs }) => inputs));
    this.questions = merge(list.map(({ questions }) => questions));
    this.lists = merge(list.map(({ lists }) => lists));
    this.handles = merge(list.map(({ handles }) => handles && { [handles.kind]: handles }));
  }

  /** The kernel's empty tables, with each feature's state beside them. */
  newTables(setup: Setup): Tables {
    const tables = new Tables(setup, this);
    // Defined and not assigned, after which V8 would look each field up in a dictionary.
    for (const [name, value] of merge([tables, ...this.list.map((feature) => feature.state())]))
      Object.defineProperty(tables, name, { value, writable: true, enumerable: true, configurable: true });
    return tables;
  }
}
