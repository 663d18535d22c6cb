// The tests that take long for their number: npm run test:long
import { configOf, LONG } from "./vitest.config.js";

export default configOf([{ name: "long", include: LONG, globalSetup: "test/support/services-setup.ts" }]);
