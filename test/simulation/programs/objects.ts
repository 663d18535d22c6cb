// Operations that make, read and let go of objects.
import { checkError, checkValue } from "../checks.js";
import { encode, Thrown } from "../model/client.js";
import { digest, meaning, needsOf } from "./meanings.js";

const anySlot = (scope) => scope.live.length > 0 && { slot: scope.slot() };

function withNewSlot(scope, fields) {
  if (fields) scope.grow(1);
  return fields;
}

function evaluateGet(operation, { slots, read }) {
  operation.expected = slots[operation.slot];
  read.push(operation.expected);
}

/** A task fails with the error of its `get`. A driver goes on, without a value. */
function* runGet({ slot, expected }, frame) {
  const { client, slots } = frame;
  try {
    const value = yield* client.read(yield* client.watch(slots[slot], true));
    checkValue(frame, expected, value);
    frame.read.push(value.text);
    return value;
  } catch (thrown) {
    if (!(thrown instanceof Thrown)) throw thrown;
    checkError(frame, expected, thrown.error);
    if (frame.site) throw thrown;
  }
}

export const OBJECT_OPERATIONS = {
  put: {
    weight: 3,
    generate(scope) {
      const large = scope.random.chance(0.5);
      const isLost = large && !scope.site && scope.random.chance(scope.generator.trouble);
      return withNewSlot(scope, { large, refs: scope.slots(2), fault: isLost && { kind: "upload", times: Infinity } });
    },
    evaluate(operation, { slots }) {
      const { id, refs, fault } = operation;
      slots.push(fault ? meaning(null, [operation]) : meaning(digest(id), [], { inside: slots[refs[0]] }));
    },
    *run({ id: site, large, refs, fault }, { client, slots }) {
      yield* client.admit();
      const id = client.own(client.sender.mint());
      const value = { text: digest(site), refs: [...new Set(refs.map((slot) => slots[slot]))] };
      if (large) yield* client.upload(id, value, fault && { code: "CONNECTION", message: `upload@${site}` });
      else client.send({ type: "put", id, value: { kind: "inline", bytes: encode(value), refs: value.refs } });
      slots.push(id);
    },
  },

  all: {
    weight: 3,
    generate: (scope) => withNewSlot(scope, { members: scope.slots(4) }),
    evaluate(operation, { slots }) {
      const members = operation.members.map((slot) => slots[slot]);
      const texts = members.map(({ text }) => text);
      const makers = members.flatMap((member) => member.makers);
      slots.push(meaning(texts.includes(null) ? null : `[${texts}]`, needsOf(members), { makers }));
    },
    run({ members }, { client, slots }) {
      const id = client.own(client.sender.mint());
      client.send({ type: "all", id, members: members.map((slot) => slots[slot]) });
      slots.push(id);
    },
  },

  get: { weight: 4, generate: anySlot, evaluate: evaluateGet, run: runGet },

  /** Takes the first ref out of a value; without one, or without a value, the ref itself again. */
  open: {
    weight: 3,
    generate: (scope) => withNewSlot(scope, anySlot(scope)),
    evaluate(operation, frame) {
      evaluateGet(operation, frame);
      const outer = operation.expected;
      const inner = (outer.text !== null && outer.inside) || outer;
      const makers = [...outer.makers, ...inner.makers];
      frame.slots.push(meaning(inner.text, needsOf([outer, inner]), { inside: inner.inside, makers }));
    },
    *run(operation, frame) {
      const value = yield* runGet(operation, frame);
      frame.slots.push(frame.client.hold(value?.refs[0] ?? frame.slots[operation.slot]));
    },
  },

  /** A `wait`, or a `get` with a timeout, whose outcome the program does not use. */
  wait: {
    weight: 2,
    generate: (scope) =>
      scope.live.length > 0 && {
        slot: scope.slot(),
        values: scope.random.chance(0.5),
        timeout: scope.random.pick([null, 5, 50]),
      },
    run: ({ slot, values, timeout }, { client, slots }) => client.watch(slots[slot], values, timeout),
  },

  inspect: {
    weight: 1,
    generate: anySlot,
    run: ({ id, slot }, { client, slots }) => client.send({ type: "inspect", request: id, ids: [slots[slot]] }),
  },

  release: {
    weight: 4,
    generate(scope) {
      if (scope.live.length === 0) return undefined;
      const slot = scope.random.pick(scope.live);
      scope.live = scope.live.filter((each) => each !== slot);
      return { slot };
    },
    run: ({ slot }, { client, slots }) => client.release(slots[slot]),
  },
};
