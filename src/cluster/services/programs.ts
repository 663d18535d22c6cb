import { delimiter, join } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import { condaPrograms } from "./conda.js";
import type { Recipe, LaunchOptions } from "./types.js";
import { which } from "./which.js";

export interface Programs {
  files: string[];
  /** The PATH to run them with: RabbitMQ's launcher looks there for its Erlang. */
  path: string;
}

/** Finds a service's programs on PATH, or else in the cache. */
export async function findPrograms(recipe: Recipe, options: LaunchOptions): Promise<Programs> {
  const path = (options.env ?? process.env).PATH ?? "";
  const onPath = recipe.programs.map((name) => which(name, path));
  if (onPath.every((file) => file !== undefined)) return { files: onPath, path };

  const bin = await condaPrograms(options);
  if (bin) return { files: recipe.programs.map((name) => join(bin, name)), path: bin + delimiter + path };

  throw new UsageError(
    `Found no way to provide ${recipe.title}: set ${recipe.setting} to a server that is running, ` +
      `start a Docker engine, put ${recipe.programs.join(" and ")} on PATH, ` +
      `or put micromamba, mamba or conda on PATH so that heddle can install it from conda-forge.`,
  );
}
