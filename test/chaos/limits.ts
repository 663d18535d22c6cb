/** The concurrency of each target. */
export const TARGETS = { quick: 2, slow: 1, roomy: 100 };

/**
 * The most visits at once that the witness may see, by name. The queue "metered" has the CPU for two. A quota alone does
 * not stop a lost node's tasks, so those of that queue also name the target "roomy".
 */
export const LIMITS = { quick: TARGETS.quick, slow: TARGETS.slow, metered: 2, swept: 1 };

export const TICK_SECONDS = 3;
