// Runs a program's bodies as user code, through a client.
import { outputId } from "../../../src/protocol/ids.js";
import { checkKeyedStart } from "../checks.js";
import { Fault } from "./fault.js";
import { digest } from "./meanings.js";
import { OPERATIONS } from "./operations.js";
import { DONE } from "./scripts.js";

function* runAll(operations, frame) {
  for (const operation of operations) {
    frame.client.world.count(`operations: ${operation.kind}`);
    yield* OPERATIONS[operation.kind].run(operation, frame) ?? [];
  }
}

export function runMain(client, program) {
  return runAll(program.operations, { client, site: null, slots: [], read: [] });
}

export function* runTask(client, { task, number, args, inputs, refs }) {
  const { world } = client;
  const values = [];
  for (const input of inputs) values.push(yield* client.read(input));
  if (client.order.spec.name === "heddle:digest") {
    world.count("inputs hashed", values.length);
    client.send({ type: "digests", hashes: values.map(({ text }) => digest(text)), files: null });
    return DONE;
  }
  if (client.assignment.charged) yield* client.beginOnTargets();
  const site = world.sites.get((args ? JSON.parse(args.toString()) : values.pop()).site);
  const frame = { client, site, slots: refs.map((id) => client.hold(id)), read: values.map(({ text }) => text) };
  if (site.script) return yield* site.script(frame);
  const { operations, fault } = site;
  // One that returns a ref has failed if that has.
  if (site.keyed && site.results.every(({ alias }) => alias === undefined)) checkKeyedStart(client, `site ${site.id}`);
  const isStruck = number <= fault?.times;
  if (site.millis > 5) client.report({ type: "progress", fraction: 0.5 });
  if (site.millis > 50) client.report({ type: "log", stream: "stdout", text: `site ${site.id}` });
  yield* runAll(isStruck ? operations.slice(0, fault.at) : operations, frame);
  yield client.timer(site.millis);
  if (isStruck) throw new Fault(site);
  return site.results.map(({ alias, large, refs, circular }, index) => {
    if (alias !== undefined) {
      world.count("aliases returned");
      return { target: frame.slots[alias] };
    }
    if (circular) world.count("values that contain themselves");
    const inside = [...refs.map((slot) => frame.slots[slot]), ...(circular ? [outputId(task, index)] : [])];
    // The attempt's id makes each attempt's value its own, so that it shows if two of them count.
    const value = { text: digest(site.id, index, ...frame.read), refs: [...new Set(inside)], by: client.id };
    return { value, large };
  });
}
