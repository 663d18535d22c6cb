import { realpathSync } from "node:fs";
import type { KnownModule } from "../../loader/settings.js";
import { builtInOf } from "../../protocol/built-in.js";
import { UsageError } from "../../protocol/errors.js";
import type { TaskSpec } from "../../protocol/options.js";
import { show } from "../../protocol/units.js";
import type { Link } from "../../link/link.js";
import type { Dependencies } from "../../support/npm.js";
import type { ParsedEnv } from "./runtime-env.js";
import { declaringModules } from "../modules.js";
import type { TaskConfig } from "../runtime.js";
import type { ShipRequest } from "./ship-request.js";
import type { Version } from "./manifest.js";

export interface ShipOptions {
  /** The modules, if they are not those that have declared something. */
  code?: string[] | undefined;
  environment?: ParsedEnv | undefined;
}

interface Shipment {
  /** How many modules had declared something. */
  modules: number;
  /** Empty until the version is known. */
  hash: string;
  /** Whether it says what its tasks reach; undefined until that is known. */
  hasReaches: boolean | undefined;
  specs: WeakMap<TaskConfig, TaskSpec>;
  unbound: TaskSpec[];
}

/** Binds a driver's tasks to shipped code. A module that is imported after connecting is shipped at its first call. */
export class Shipper {
  private readonly cwd: string;
  private readonly snapshot = new Map<string, KnownModule>();
  private readonly seen: Map<string, Buffer>;
  /** All versions of one job have the same packages. */
  private locked: Promise<Dependencies> | undefined;
  private latest: Shipment | undefined;
  private usesCache = false;

  /** It ships modules as an `earlier` job of this program has read them, whatever is on the disk by now. */
  constructor(
    private readonly options: ShipOptions,
    private readonly link: Link,
    earlier?: Shipper,
  ) {
    this.cwd = earlier?.cwd ?? realpathSync(".");
    this.seen = earlier?.seen ?? new Map<string, Buffer>();
    this.locked = earlier?.locked;
  }

  /** Whether there is anything to ship before the first call. */
  get hasCodeToShip(): boolean {
    const { code, environment } = this.options;
    return !!code || declaringModules.size > 0 || !!environment?.files.length;
  }

  /** Starts to make a version of the modules that have declared something so far. Calls are bound to it from now on. */
  prepare(): Promise<Version> {
    const shipment: Shipment = (this.latest = {
      modules: declaringModules.size,
      hash: "",
      hasReaches: this.usesCache || undefined,
      specs: new WeakMap(),
      unbound: [],
    });
    const made = this.makeVersion().then((version) => {
      shipment.hash = version.hash;
      shipment.hasReaches = version.manifest.reaches !== undefined;
      for (const spec of shipment.unbound.splice(0)) spec.code = version.hash;
      return version;
    });
    // Its error is met when it is delivered, which may be after a connection has failed first.
    made.catch(() => {});
    return made;
  }

  /** `deliver` is given a new version if one is needed, and must hold later messages back until that has gone. */
  bind(config: TaskConfig, deliver: (version: Promise<Version>) => void): TaskSpec {
    const { sharesProcess } = this.link;
    const code = sharesProcess || this.options.code;
    // A mock or a breakpoint must not be passed over for an earlier result.
    this.usesCache ||= config.spec.cache !== undefined && !sharesProcess;
    // A task that was bound before may need the new module too, if that has a codec.
    const hasModules = this.latest && (code || this.latest.modules === declaringModules.size);
    const isCovered = hasModules && (!this.usesCache || this.latest?.hasReaches);
    const known = isCovered && this.latest?.specs.get(config);
    if (known) return known;
    if (!code && !config.module && !builtInOf(config.spec.name)) {
      throw new UsageError(
        `Task ${show(config.spec.name)} is not declared in a file, so it cannot be shipped: put it in a module.`,
      );
    }
    if (!isCovered) deliver(this.prepare());
    const { hash, specs, unbound } = this.latest as Shipment;
    const spec = { ...config.spec, code: hash, ...(sharesProcess && { cache: undefined }) };
    if (hash === "") unbound.push(spec);
    specs.set(config, spec);
    return spec;
  }

  private async makeVersion(): Promise<Version> {
    const { code, environment = { env: {}, packages: {}, files: [] } } = this.options;
    const request = {
      modules: this.link.sharesProcess ? [] : (code ?? [...declaringModules.keys()]),
      environment,
      cwd: this.cwd,
      usesCache: this.usesCache,
    };
    const lock = async (): Promise<ShipRequest> => {
      const { lockPackages } = await import("./package-lock.js");
      return {
        ...request,
        environment: { ...environment, ...(await (this.locked ??= lockPackages(environment.packages))) },
      };
    };
    if (this.link.sharesDisk) return (await import("./in-place.js")).versionInPlace(request, this.snapshot, lock);
    const [locked, { tracedVersion }] = await Promise.all([lock(), import("./traced.js")]);
    return tracedVersion(locked, this.link.blobs.external, this.seen);
  }
}
