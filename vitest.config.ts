// `npm test` runs the projects `pure` and `services`. `npm test -- --project NAME` runs others.
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/sequencer.js";

const PURE = [
  "test/{unit,simulation,types}/**/*.test.ts",
  "test/docs/references.test.ts",
  "test/promises/{lists,surface}.test.ts",
];
/** Each of their tests starts a cluster, a service or a browser of its own. */
const LONG = [
  "test/{dashboard,examples,failures,infra,networks,scaling,services,transfers}/**/*.test.ts",
  "test/producers/{durability,outages,rabbitmq}.test.ts",
];

const PROJECTS = [
  {
    name: "pure",
    include: PURE,
    // Only these may share a process: a driver ships every task that its process has declared.
    isolate: false,
    setupFiles: "test/support/pure-setup.ts",
    // Most of what the core allocates is soon garbage, which a larger young generation need not copy.
    execArgv: ["--max-semi-space-size=64"],
  },
  {
    name: "services",
    include: ["test/**/*.test.ts"],
    exclude: [...PURE, ...LONG, "test/{tls,install,upgrade}/**"],
    globalSetup: "test/support/services-setup.ts",
  },
  { name: "long", include: LONG, globalSetup: "test/support/services-setup.ts" },
  { name: "tls", include: ["test/tls/*.test.ts"], globalSetup: "test/support/tls-setup.ts" },
  {
    name: "install",
    include: ["test/install/*.test.ts"],
    // An install from git builds the package, which takes ten minutes on a slow machine beside the other tests.
    testTimeout: 1_800_000,
    hookTimeout: 1_800_000,
    // run-setup.ts unsets it, but a registry may need it.
    env: { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? "" },
  },
  {
    name: "upgrade",
    include: ["test/upgrade/*.test.ts"],
    globalSetup: "test/support/services-setup.ts",
    testTimeout: 600_000,
    hookTimeout: 900_000,
    env: { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? "" },
  },
  ...["debian-redis", "valkey-seaweedfs", "redis-cluster", "valkey-cluster"].map((server) => ({
    name: `servers-${server}`,
    include: ["test/conformance/*.test.ts"],
    globalSetup: `test/servers/${server}.ts`,
  })),
];

const DIST = new RegExp(fileURLToPath(new URL("dist/", import.meta.url)).replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));

const SHARED = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  // For the tests' own S3 clients and embedded clusters. No child inherits them.
  env: { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true", HEDDLE_PERSIST: "false" },
  // Node loads the built package itself, as it does for users: the SDK reads its own files and spawns from them.
  server: { deps: { external: [DIST, /^heddle(\/|$)/] } },
};

export default defineConfig({
  test: {
    project: ["pure", "services"],
    projects: PROJECTS.map((project) => ({ test: { ...SHARED, ...project } })),
    // Tests on real processes wait for about half of their time, so these keep two cores busy.
    maxWorkers: 5,
    sequence: { sequencer: LongestFirst },
    globalSetup: "test/support/run-setup.ts",
  },
});
