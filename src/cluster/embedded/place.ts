// Where an embedded cluster keeps its work, and where commands find it.
import { resolve } from "node:path";
import { type Environment, setting } from "../../config/settings.js";
import { digest } from "../../protocol/values/hash.js";

const USUAL_FOLDER = ".heddle";

export interface Place {
  /** It has a folder for each partition. */
  root: string;
  /** False if nothing is to be kept. */
  keeps: boolean;
}

export function placeOf(env: Environment, persist?: string | false): Place {
  const given = persist ?? setting(env, "HEDDLE_PERSIST");
  const keeps = given !== false && given !== "false";
  return { root: resolve((keeps && given) || USUAL_FOLDER), keeps };
}

/** In the node's folder, since a program that keeps nothing writes nothing beside itself. */
export function socketNameOf({ root }: Place): string {
  return `c-${digest(root).slice(0, 10)}`;
}
