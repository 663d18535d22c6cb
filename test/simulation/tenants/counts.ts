// Which of the tenants' paths a step has taken.
const EVENTS = Object.entries({
  "tenant files applied": /has tenant file/,
  "preemptions for a guarantee": /is under its guarantee/,
  "preemptions for a lowered max": /is over its max/,
});

export function countStep(world, tables, before, bodies, { logs }) {
  for (const { text } of logs) for (const [what, pattern] of EVENTS) if (pattern.test(text)) world.count(what);
  for (const { kind, command } of bodies) if (kind === "node") world.count(`node commands: ${command.op}`);
  for (const { state } of tables.tenants.values())
    if (state !== "configured") world.count(`commits with a ${state} queue`);
  if (tables.waitingJobs.size > 0) world.count("commits with a job beyond maxapplications");
  for (const reservation of tables.reservations) {
    const { owner, node, isEarned } = reservation;
    if (before.reservations.has(reservation) || isEarned) continue;
    world.count(`reservations: ${owner.kind ?? (node ? "node" : "quota")}`);
  }
  for (const [gang, size] of before.gangs) {
    if (gang.bundles.length < size) world.count("placeholders replaced", size - gang.bundles.length);
    const job = tables.jobs.get(gang.handle.job);
    if (gang.isRemoved && job?.warned.has("gang")) world.count("soft gangs that went on");
  }
}
