// The lists that travel as columns: one for each leg of a small task's way. Stored orders and history have them too.
import { type ColumnReader, type Columns, type Form, fromColumns, MOST, toColumns } from "./columns.js";
import type { Events } from "../events.js";
import type { Assignment, Content, Delivery, Reply } from "../frames.js";
import type { ObjectId } from "../ids.js";
import type { Call, Message, MessageOf, Output } from "../messages.js";

/** A shorter list is no quicker as columns. */
const LEAST_ITEMS = 8;

type Inline = Extract<Content, { kind: "inline" }>;

function isSmall(value: Output | Delivery | undefined): boolean {
  return value?.kind === "inline" && value.bytes.length <= MOST && value.refs.length === 0;
}

function readSmall(from: ColumnReader): Inline {
  return { kind: "inline", bytes: from.bytes(), refs: [] };
}

/** The `calls` of a "waits" message come here too, and have no `args` at all. */
function hasSmallArguments({ args, inputs, refs }: Call | Assignment): boolean {
  return !!args && args.length <= MOST && inputs.length <= MOST && refs.length === 0;
}

const CALL: Form<Call> = {
  fits: (call) => hasSmallArguments(call) && !call.delay && !call.trace && !call.key && !call.terms,
  write({ id, args, inputs }, to) {
    to.id(id);
    to.bytes(args as Uint8Array);
    to.count(inputs.length);
    for (const input of inputs) to.id(input);
  },
  read(from) {
    const call: Call = { id: from.id(), args: from.bytes(), inputs: [], refs: [] };
    for (let left = from.count(); left > 0; left--) call.inputs.push(from.id<ObjectId>());
    return call;
  },
};

/** The fields that every assignment has. Counting them keeps one that is added later from being dropped. */
const PLAIN_FIELDS = 7;

const ASSIGNMENT: Form<Assignment> = {
  fits: (each) =>
    each.number === 1 &&
    !each.alone &&
    hasSmallArguments(each) &&
    each.inputs.every(isSmall) &&
    Object.keys(each).length === PLAIN_FIELDS,
  write({ attempt, task, args, inputs }, to) {
    to.id(attempt);
    to.id(task);
    to.bytes(args as Uint8Array);
    to.count(inputs.length);
    for (const input of inputs) to.bytes((input as Inline).bytes);
  },
  read(from) {
    const assignment: Assignment = {
      attempt: from.id(),
      task: from.id(),
      number: 1,
      args: from.bytes(),
      inputs: [],
      refs: [],
      alone: false,
    };
    for (let left = from.count(); left > 0; left--) assignment.inputs.push(readSmall(from));
    return assignment;
  },
};

const RESULT: Form<Message> = {
  fits: (each) =>
    each.type === "finished" && !each.snapshot && !each.waited && each.outputs.length === 1 && isSmall(each.outputs[0]),
  write(message, to) {
    const { attempt, millis, outputs } = message as MessageOf<"finished">;
    to.id(attempt);
    to.number(millis);
    to.bytes((outputs[0] as Inline).bytes);
  },
  read: (from) => ({ type: "finished", attempt: from.id(), millis: from.number(), outputs: [readSmall(from)] }),
};

const DELIVERY: Form<Reply> = {
  fits: (reply) => reply.type === "delivery" && isSmall(reply.delivery),
  write(reply, to) {
    const { id, delivery } = reply as Extract<Reply, { type: "delivery" }>;
    to.id(id);
    to.bytes((delivery as Inline).bytes);
  },
  read: (from) => ({ type: "delivery", id: from.id(), delivery: readSmall(from) }),
};

const FINISHED: Form<Events["tasks"]> = {
  fits: (event, before) =>
    event.type === "finished" &&
    before?.type === "finished" &&
    event.name === before.name &&
    event.job === before.job &&
    event.attempt === before.attempt &&
    event.node === before.node &&
    event.placed === before.placed &&
    event.parent === before.parent &&
    !(event.after || event.missed || before.after || before.missed || before.cached) &&
    event.slot !== undefined &&
    event.millis !== undefined,
  write({ id, slot, millis }, to) {
    to.id(id);
    to.number(slot as number);
    to.number(millis as number);
  },
  read: (from, before) => ({
    ...(before as Events["tasks"]),
    id: from.id(),
    slot: from.number(),
    millis: from.number(),
  }),
};

/** By the field that has the list. Orders only have lists in them. */
const FORMS = Object.entries<Form<unknown> | null>({
  messages: RESULT,
  calls: CALL,
  orders: null,
  assignments: ASSIGNMENT,
  replies: DELIVERY,
  events: FINISHED,
});

type Fields = Record<string, unknown> | null | undefined;

/** A copy of an envelope, a frame or a page of events, with its long lists as columns. */
export function condense(message: unknown): unknown {
  for (const [field, form] of FORMS) {
    const list = (message as Fields)?.[field];
    if (!Array.isArray(list)) continue;
    const isLong = form && list.length >= LEAST_ITEMS;
    return { ...(message as Fields), [field]: isLong ? toColumns(list, form, condense) : list.map(condense) };
  }
  return message;
}

/** Undoes `condense`, in place. `inner` is for the items of its list. */
export function expand(message: unknown, inner = expandItem): unknown {
  for (const [field, form] of FORMS) {
    const list = (message as Fields)?.[field];
    if (Array.isArray(list)) list.forEach(inner);
    else if (form && (list as Columns | undefined)?.data)
      (message as NonNullable<Fields>)[field] = fromColumns(list as Columns, form, inner);
  }
  return message;
}

function expandItem(item: unknown): unknown {
  return expand(item);
}
