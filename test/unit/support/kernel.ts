import { FeatureSet } from "../../../src/handlers/feature-set.js";
import { scenario as withFeatures } from "./scenario.js";

export { alias, inline, specOf } from "./scenario.js";

/** A scenario on the kernel alone, with no feature in the list. */
export function scenario(options = {}) {
  return withFeatures({ ...options, features: new FeatureSet([]) });
}
