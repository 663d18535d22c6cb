// A program that stores work must learn when the cluster is away, and not wait for ever.
import { ConnectionError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { formatDuration } from "../../protocol/units.js";
import type { Scope } from "../objects/scope.js";

const PATIENCE: Millis = 30_000;
const LOOK_INTERVAL: Millis = 1000;

/**
 * What `work` gives, unless `signal` aborts or the cluster answers nothing for a while. Work that only takes long, as
 * for its arguments, is waited for. So is any in a task, whose node decides when the cluster is gone.
 */
export function unlessSilent<T>(
  scope: Scope,
  work: Promise<T>,
  { call, consequence, signal }: { call: string; consequence: string; signal?: AbortSignal | undefined },
): Promise<T> {
  const { runtime } = scope;
  let timer: NodeJS.Timeout | undefined;
  let probe: Promise<unknown> | undefined;
  let wasSilent = false;
  work.catch(() => {});
  const watch = (resolve: (value: T) => void, reject: (error: unknown) => void): void => {
    const look = (): void => {
      // Something has to be on its way for silence to show.
      probe ??= scope.inspect([]).then(() => (probe = undefined), reject);
      const isSilent = (runtime.unansweredFor ?? 0) >= PATIENCE - LOOK_INTERVAL;
      // Twice, since an answer may be waiting behind a blocked event loop.
      if (isSilent && wasSilent)
        reject(
          new ConnectionError(
            `${call} has had no answer from the cluster for ${formatDuration(PATIENCE)}. ${consequence}`,
          ),
        );
      wasSilent = isSilent;
    };
    work.then(resolve, reject);
    if (runtime.unansweredFor !== undefined) timer = setInterval(look, LOOK_INTERVAL).unref();
  };
  return scope.until(watch, signal).finally(() => clearInterval(timer));
}
