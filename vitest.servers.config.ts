// The conformance suite on other servers than the default ones: npm run test:servers
import { defineConfig } from "vitest/config";
import base from "./vitest.config.js";

export default defineConfig({
  test: {
    ...base.test,
    projects: ["debian-redis", "valkey-seaweedfs"].map((name) => ({
      extends: true,
      test: { name, include: ["test/conformance/*.test.ts"], globalSetup: `test/servers/${name}.ts` },
    })),
  },
});
