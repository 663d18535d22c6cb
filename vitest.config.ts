import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const WITHOUT_SERVICES = ["test/unit/**/*.test.ts", "test/simulation/**/*.test.ts", "test/promises/surface.test.ts"];
const ONLY_TLS = "test/tls/**/*.test.ts";
// By default, the files that between them use every transport, large values and the store's commands.
const CONFORMANCE_OVER_TLS = process.env.CONFORMANCE_OVER_TLS === "all" ? "*" : "{values,durable}";
const DIST = new RegExp(fileURLToPath(new URL("dist/", import.meta.url)).replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));

export default defineConfig({
  test: {
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Node loads the built package itself, as it does for users: the SDK reads its own files and spawns from them.
    server: { deps: { external: [DIST, /^heddle(\/|$)/] } },
    projects: [
      { extends: true, test: { name: "pure", include: WITHOUT_SERVICES } },
      {
        extends: true,
        test: {
          name: "services",
          include: ["test/**/*.test.ts"],
          exclude: [...WITHOUT_SERVICES, ONLY_TLS, "test/install/**"],
          globalSetup: "test/support/global-setup.ts",
        },
      },
      {
        extends: true,
        test: {
          name: "tls",
          include: [ONLY_TLS, `test/conformance/${CONFORMANCE_OVER_TLS}.test.ts`],
          globalSetup: "test/support/tls-setup.ts",
        },
      },
    ],
  },
});
