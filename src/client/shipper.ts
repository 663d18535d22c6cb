import { builtInOf } from "../protocol/built-in.js";
import { UsageError } from "../protocol/errors.js";
import type { TaskSpec } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import type { Bundle } from "./bundle.js";
import type { PackedEnv } from "./environment/pack.js";
import { declaringModules } from "./modules.js";
import type { TaskConfig } from "./runtime.js";

export interface Shipment {
  modules: Set<string>;
  bundle: Promise<Bundle>;
}

/** What a driver ships. */
export interface Cargo {
  /** The modules, if they are not those that have declared something. */
  code?: string[] | undefined;
  environment?: PackedEnv | undefined;
}

function shipmentOf({ code, environment }: Cargo): Shipment {
  const modules = new Set(code ?? declaringModules);
  const bundle = import("./bundle.js").then(({ bundle }) => bundle([...modules], environment));
  // Its error is met when it is shipped, which may be after a connection has failed first.
  bundle.catch(() => {});
  return { modules, bundle };
}

/** Starts to bundle `code`, or else the modules that have declared something so far. Undefined if there are none. */
export function prepareShipment(cargo: Cargo): Shipment | undefined {
  return cargo.code || declaringModules.size > 0 ? shipmentOf(cargo) : undefined;
}

/** Binds a driver's tasks to shipped code. A module that is imported after connecting is shipped at its first call. */
export class Shipper {
  private readonly specs = new WeakMap<TaskConfig, TaskSpec>();
  private latest: { modules: Set<string>; hash: string; unbound: TaskSpec[] } | undefined;

  /** `deliver` must keep later messages from leaving until the promise that it is given has settled. */
  constructor(
    private readonly cargo: Cargo,
    private readonly deliver: (bundle: Promise<Bundle>) => Promise<void>,
  ) {}

  ship({ modules, bundle }: Shipment): Promise<void> {
    const shipped = (this.latest = { modules, hash: "", unbound: [] as TaskSpec[] });
    const bound = bundle.then((made) => {
      shipped.hash = made.hash;
      for (const spec of shipped.unbound.splice(0)) spec.code = made.hash;
      return made;
    });
    return this.deliver(bound);
  }

  bind(config: TaskConfig): TaskSpec {
    const known = this.specs.get(config);
    if (known) return known;
    const { module } = config;
    if (!this.cargo.code && !module && !builtInOf(config.spec.name)) {
      throw new UsageError(
        `Task ${show(config.spec.name)} is not declared in a file, so it cannot be shipped: put it in a module.`,
      );
    }
    const isCovered = this.latest && (this.cargo.code || this.latest.modules.size === declaringModules.size);
    // A failure ends the driver, which is where it shows.
    if (!isCovered) this.ship(shipmentOf(this.cargo)).catch(() => {});
    const { hash, unbound } = this.latest as NonNullable<Shipper["latest"]>;
    const spec = { ...config.spec, code: hash };
    if (hash === "") unbound.push(spec);
    this.specs.set(config, spec);
    return spec;
  }
}
