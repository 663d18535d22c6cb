import { tryWithin } from "../../support/time.js";
import type { Driver } from "./driver.js";

/** How long closing waits for what a driver has sent, such as a cancel, to be handled. */
const FLUSH_DEADLINE = 2000;

/** The drivers through which a program reaches deployments' keys in other partitions. */
export class Siblings {
  private readonly drivers = new Map<string, Promise<Driver>>();

  /** It connects at first use, and again once that driver has failed. */
  async at(partition: string, connect: () => Promise<Driver>): Promise<Driver> {
    const known = this.drivers.get(partition);
    const driver = await known?.catch(() => undefined);
    if (driver?.scope.isOpen) return driver;
    if (this.drivers.get(partition) === known) {
      void driver?.close();
      this.drivers.set(partition, connect());
    }
    return this.drivers.get(partition) as Promise<Driver>;
  }

  async close(): Promise<void> {
    const close = async (driver: Driver): Promise<void> => {
      await tryWithin(FLUSH_DEADLINE, driver.scope.inspect([]));
      await driver.close();
    };
    await Promise.allSettled([...this.drivers.values()].map((driver) => driver.then(close)));
  }
}
