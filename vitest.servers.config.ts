// The conformance suite on other servers than the default ones: npm run test:servers
import { configOf } from "./vitest.config.js";

export default configOf(
  ["debian-redis", "valkey-seaweedfs"].map((name) => ({
    name,
    include: ["test/conformance/*.test.ts"],
    globalSetup: `test/servers/${name}.ts`,
  })),
);
