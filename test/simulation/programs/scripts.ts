// Actors, streams and groups have no plain value. Their operations are scripts, which check what they see as they go.
import { checkMishap } from "../checks.js";
import { encode, Thrown } from "../model/client.js";

export const DONE = [{ value: { text: "done", refs: [] } }];

/** A script costs as much of a program's budget as this many tasks, so that a seed stays quick. */
const COST = 4;

export function affords({ generator }) {
  if (generator.budget <= 0) return false;
  generator.budget -= COST;
  return true;
}

export function specOf(code, options) {
  const retrying = { retries: 2, retryOn: false, backoff: { initial: 10, max: 100 } };
  const rest = { labels: [], returns: 1, timeout: null, priority: 0, readonly: false };
  return { name: "script", code, demand: [["cpu", 250]], ...retrying, ...rest, ...options };
}

/** A call that runs `script(frame)`, whose slots are its `refs`. The caller holds its id. */
export function callOf({ client, site }, script, { inputs = [], refs = [] } = {}) {
  const { world, sender } = client;
  const id = world.nextId();
  world.sites.set(id, { id, parent: site, script });
  return { id: client.own(sender.mint()), args: encode({ site: id }), inputs, refs };
}

export function start(frame, spec, script, named = {}) {
  const call = callOf(frame, script, named);
  frame.client.send({ type: "submit", spec, calls: [call] });
  return call.id;
}

/**
 * What `steps` give, or undefined if they fail with a cause that is `planned` or that a fault explains. Lost work may use
 * up the retries that the `passing` causes needed.
 */
export function* tolerate(frame, planned, steps, passing = []) {
  try {
    return yield* steps;
  } catch (thrown) {
    if (!(thrown instanceof Thrown)) throw thrown;
    checkMishap(frame, thrown.error, frame.client.world.hasLostWork ? [...planned, ...passing] : planned);
    return undefined;
  }
}

/** Waits for each, and lets go of it. Gives how many had a value. */
export function* collectAll(frame, planned, ids) {
  let count = 0;
  for (const id of ids) {
    if (yield* tolerate(frame, planned, frame.client.get(id))) count++;
    frame.client.release(id);
  }
  return count;
}
