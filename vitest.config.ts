import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/sequencer.js";

const WITHOUT_SERVICES = [
  "test/{unit,simulation,types}/**/*.test.ts",
  "test/docs/references.test.ts",
  "test/promises/{lists,surface}.test.ts",
];
/** Each starts whole clusters, services or a browser for a few tests. With them, `npm test` would pass 15 minutes on two slow cores. */
export const LONG = [
  "test/{dashboard,examples,failures,infra,scaling,services,transfers}/**/*.test.ts",
  "test/producers/outages.test.ts",
];
const DIST = new RegExp(fileURLToPath(new URL("dist/", import.meta.url)).replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));

const SHARED = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  // For the tests' own S3 clients. No child inherits it.
  env: { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true" },
  // Node loads the built package itself, as it does for users: the SDK reads its own files and spawns from them.
  server: { deps: { external: [DIST, /^heddle(\/|$)/] } },
};

export function configOf(projects) {
  return defineConfig({
    test: {
      // Tests on real processes wait for about half of their time, so these keep two cores busy.
      maxWorkers: 4,
      sequence: { sequencer: LongestFirst },
      globalSetup: "test/support/run-setup.ts",
      projects: projects.map((project) => ({ test: { ...SHARED, ...project } })),
    },
  });
}

export default configOf([
  // Only these may share a process: a driver ships every task that its process has declared.
  { name: "pure", include: WITHOUT_SERVICES, isolate: false, setupFiles: "test/support/pure-setup.ts" },
  {
    name: "services",
    include: ["test/**/*.test.ts"],
    exclude: [...WITHOUT_SERVICES, ...LONG, "test/{tls,install}/**"],
    globalSetup: "test/support/services-setup.ts",
  },
]);
