// A long-lived program outlasts its job: when the cluster has given that up, the program goes on with a new one.
import { ConnectionError, messageOf } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { pause } from "../../support/time.js";
import { thisProcess } from "../context.js";
import type { Driver, DriverOptions } from "./driver.js";
import { notify } from "../report.js";

const TRY_AGAIN: Millis = 2000;

export type OpenDriver = (rejoining?: Pick<DriverOptions, "lost" | "signal">) => Promise<Driver>;

/** The connection of `connect`. */
export class RejoiningConnection {
  private readonly closing = new AbortController();

  constructor(
    private driver: Driver,
    private readonly open: OpenDriver,
  ) {
    this.adopt(driver);
  }

  close(): Promise<void> {
    this.closing.abort();
    return this.driver.close();
  }

  private adopt(driver: Driver): void {
    this.driver = driver;
    thisProcess.driverScope = driver.scope;
    driver.onLost = (error) => void this.rejoin(driver, error);
  }

  /** The lost job's refs fail only after the first try, so that a caller who repeats a call at once reaches the new job. */
  private async rejoin(lost: Driver, { message }: Error): Promise<void> {
    const { signal } = this.closing;
    const fail = (outcome: string): void => {
      lost.fail(new ConnectionError(`${message} ${outcome}`));
      void lost.close();
    };
    notify(`${message} Joining again.`);
    for (let told: string | undefined; !signal.aborted; await pause(TRY_AGAIN, signal)) {
      try {
        const driver = await this.open({ lost, signal });
        if (signal.aborted) return await driver.close();
        this.adopt(driver);
        return fail("The program has joined again as a new job: repeat the call, without the old job's refs.");
      } catch (error) {
        if (signal.aborted) return;
        fail(
          "The program joins again as a new job as soon as it can: repeat the call then, without the old job's refs.",
        );
        if (told !== messageOf(error)) notify(`${(told = messageOf(error))} Trying again.`);
      }
    }
  }
}
