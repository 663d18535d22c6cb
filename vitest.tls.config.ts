// The conformance suite and Sentinel, on services that speak only TLS: npm run test:tls
import { configOf } from "./vitest.config.js";

export default configOf([
  { name: "tls", include: ["test/{tls,conformance}/*.test.ts"], globalSetup: "test/support/tls-setup.ts" },
]);
