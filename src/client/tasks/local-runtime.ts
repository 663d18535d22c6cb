// Stands in for a cluster under `local`, so that a task can call others. It uses no timer, which a test may have faked.
import { type ErrorRecord, HeddleError, UsageError } from "../../protocol/errors.js";
import type { Content, Delivery } from "../../protocol/frames.js";
import { type JobId, type ObjectId, outputIds } from "../../protocol/ids.js";
import { DEFAULT_LIMITS } from "../../protocol/limits.js";
import type { Call, ClientMessage } from "../../protocol/messages.js";
import type { TaskSpec } from "../../protocol/options.js";
import { recordThrown } from "../../protocol/values/thrown.js";
import type { Encoded } from "../../protocol/values/values.js";
import { deferred, type Deferred } from "../../support/time.js";
import { Scope } from "../objects/scope.js";
import type { Runtime, TaskConfig } from "../runtime.js";

type Settled = Content | Extract<Delivery, { kind: "failed" }>;

/** Runs a call with its inputs' contents, and gives each output's bytes or the id that it stands for. */
export type RunCall = (scope: Scope, spec: TaskSpec, call: Call, inputs: Content[]) => Promise<(ObjectId | Encoded)[]>;

export function lacking(what: string): never {
  throw new UsageError(
    `Without a cluster, local() has no ${what}. Start one in this process with testCluster() of "heddle/testing".`,
  );
}

export class LocalRuntime implements Runtime {
  readonly job = "local" as JobId;
  readonly limits = DEFAULT_LIMITS;
  readonly scope: Scope = new Scope(this);
  private readonly objects = new Map<ObjectId, Deferred<Settled>>();
  private minted = 0;

  constructor(private readonly run: RunCall) {}

  mint(): ObjectId {
    return `local.${++this.minted}` as ObjectId;
  }

  bind({ spec }: TaskConfig): TaskSpec {
    return { ...spec, code: "" };
  }

  send(message: ClientMessage): void {
    switch (message.type) {
      case "submit":
        if (message.spec.window) lacking("streams");
        return message.calls.forEach((call) => void (this.objects.has(call.id) || this.start(message.spec, call)));
      case "put":
        return this.add(message.id).resolve(message.value as Content);
      case "all":
        return this.add(message.id).resolve(this.listOf(message.members) as never);
      case "watch":
        return message.ids.forEach((id) => void this.deliver(id));
      case "cancel":
        for (const id of message.ids)
          this.objects.get(id)?.resolve({ kind: "failed", error: { code: "CANCELLED", message: "It was cancelled." } });
        return;
      case "inspect":
        if (message.ids.length > 0) lacking("inspect()");
        return queueMicrotask(() =>
          this.scope.receive({ type: "inspected", request: message.request, inspections: [] }),
        );
      case "hold":
      case "release":
      case "unwatch":
        return;
      default:
        lacking("actors, keys, names or targets");
    }
  }

  upload(id: ObjectId, value: Encoded): void {
    this.add(id).resolve({ kind: "inline", ...value });
  }

  waiting<T>(promise: Promise<T>): Promise<T> {
    return promise;
  }

  readonly read = (): never => lacking("files");
  readonly uploadFile = (): never => lacking("files");
  readonly download = (): never => lacking("files");
  readonly scratch = (): never => lacking("files");
  readonly status = (): never => lacking("status");
  readonly events = (): never => lacking("history");

  private add(id: ObjectId): Deferred<Settled> {
    const object = deferred<Settled>();
    this.objects.set(id, object);
    return object;
  }

  private valueOf(id: ObjectId): Promise<Settled> {
    return (this.objects.get(id) as Deferred<Settled>).promise;
  }

  private async listOf(ids: ObjectId[]): Promise<Settled> {
    const members = await Promise.all(ids.map((id) => this.valueOf(id)));
    return members.find(({ kind }) => kind === "failed") ?? { kind: "list", members: members as Content[] };
  }

  private async deliver(id: ObjectId): Promise<void> {
    this.scope.receive({ type: "delivery", id, delivery: await this.valueOf(id) });
  }

  private async start(spec: TaskSpec, call: Call): Promise<void> {
    const outputs = outputIds(call.id, spec.returns).map((id) => this.add(id));
    const inputs = await this.listOf(call.inputs);
    if (inputs.kind !== "list") return outputs.forEach((output) => output.resolve(inputs));
    try {
      for (const [at, result] of (await this.run(this.scope, spec, call, inputs.members)).entries())
        outputs[at]?.resolve(
          typeof result === "string" ? (this.valueOf(result) as never) : { kind: "inline", ...result },
        );
    } catch (thrown) {
      const error = thrown instanceof LocalFailure ? thrown.record : recordAround(thrown);
      for (const output of outputs) output.resolve({ kind: "failed", error });
    }
  }
}

/** A task's function has thrown. */
export class LocalFailure extends Error {
  constructor(readonly record: ErrorRecord) {
    super(record.message);
  }
}

function recordAround(thrown: unknown): ErrorRecord {
  return thrown instanceof HeddleError
    ? { code: thrown.code, message: thrown.message }
    : recordThrown("It failed", thrown);
}
