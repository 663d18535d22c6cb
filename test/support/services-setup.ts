import type { TestProject } from "vitest/node";
import { startServices } from "../../src/cluster/services/index.js";

declare module "vitest" {
  interface ProvidedContext {
    /** The settings of the services that all test files share. */
    services: Record<string, string>;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const services = await startServices({ onProgress: (text) => console.error(text) });
  project.provide("services", services.env);
  return () => services.stop();
}
