import type { TestProject } from "vitest/node";
import { startServices } from "../../src/cluster/services/index.js";

declare module "vitest" {
  interface ProvidedContext {
    /** The settings of the services that all test files share. */
    services: Record<string, string>;
  }
}

/** The first project that needs the services starts them for the whole run. */
export default async function setup({ vitest }: TestProject) {
  if (vitest.getProvidedContext().services) return;
  const services = await startServices({ onProgress: (text) => console.error(text) });
  vitest.provide("services", services.env);
  return () => services.stop();
}
