import { provide } from "../support/conda.js";
import { provideWith } from "./setup.js";

export default async function setup(project) {
  return provideWith(project, await provide("valkey-server"), { isCluster: true });
}
