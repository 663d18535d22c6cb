// What a ref should give, and which errors it may give instead.

/** Stands for a function's work: it depends on all that the function has read. */
export function digest(...parts) {
  let hash = 0x811c9dc5;
  for (const char of parts.join("|")) hash = Math.imul(hash ^ char.charCodeAt(0), 0x01000193);
  return (hash >>> 0).toString(36);
}

/**
 * What a ref means. `text` is null if it must fail, `inside` is the first ref in its value, `needs` are the sites
 * whose failure it shares, and `makers` those that cancelling it cancels.
 */
export function meaning(text, needs, { inside = null, makers = [] } = {}) {
  return { text, needs: new Set(needs), inside, makers };
}

export function needsOf(meanings) {
  return meanings.flatMap(({ needs }) => [...needs]);
}

/** The root of an error: a planned fault such as `throw@12`, or else a code. Tasks pass it on as their message. */
export function causeOf({ code, message }) {
  return /\w+@\d+/.exec(message)?.[0] ?? (code === "TASK_FAILED" ? message : code);
}

export function lineOf(site) {
  return site ? [site, ...lineOf(site.parent)] : [];
}

/** Whether the program itself, or the loss of attempts, explains this cause for a ref that has these `needs`. */
export function explains(needs, cause, hasLostWork) {
  return [...needs].some((site) => {
    if (cause === "CRASHED") return hasLostWork;
    if (cause === "CANCELLED") return lineOf(site).some(({ isCancelled }) => isCancelled);
    // A lost attempt may use up the retry that a passing fault needed.
    return cause === `${site.fault?.kind}@${site.id}` && (site.fault.times === Infinity || hasLostWork);
  });
}
