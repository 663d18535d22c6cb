const FAULTS = {
  throw: ["error", "TASK_FAILED", "Flaky"],
  crash: ["crash", "CRASHED", "CrashError"],
  timeout: ["error", "TIMEOUT", "TimeoutError"],
};

/** A site's planned failure, as its node reports it. */
export class Fault {
  readonly kind;
  readonly error;
  readonly names;

  constructor({ id, fault }) {
    const [kind, code, name] = FAULTS[fault.kind];
    this.kind = kind;
    this.error = { code, message: `${fault.kind}@${id}` };
    this.names = [name];
  }
}

/** A failure that the executor itself finds, and that is never retried. */
export class Fatal {
  constructor(readonly error) {}
}
