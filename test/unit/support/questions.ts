/** An operator's question. It gives the answer, or throws the refusal. */
export function question(sim, asked, grants = null) {
  const operator = sim.peer({});
  sim.deliver({ kind: "question", address: operator.address, grants, question: asked });
  const [{ json, message }] = operator.frames;
  if (message) throw new Error(message);
  return JSON.parse(json);
}

export const list = (sim, name, filter = {}, { limit = 1000, after = null, grants = null } = {}) =>
  question(sim, { op: "list", list: name, filter, limit, after }, grants);
