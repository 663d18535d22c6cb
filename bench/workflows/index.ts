import { compareEngines } from "./engines.js";
import { measureLongRun, measureSleepers } from "./sizes.js";

export function measureWorkflows(name: "engines" | "long" | "sleepers"): Promise<void> {
  return { engines: compareEngines, long: measureLongRun, sleepers: measureSleepers }[name]();
}
