import { hostname } from "node:os";
import { expect, test } from "vitest";
import { parsePeerAddress } from "../../../src/workers/node/objects/addresses.js";

test.each([
  ["0.0.0.0:7420", "fd00::5", "fd00::5", "::", "fd00::5"],
  ["0.0.0.0:7420", "[fd00::5]:80", "10.0.0.5", "::", "fd00::5"],
  ["0.0.0.0:7420", "10.0.0.5", "10.0.0.5", "0.0.0.0", "10.0.0.5"],
  ["0.0.0.0", undefined, "fd00::5", "0.0.0.0", hostname()],
  ["[::0]:7420", undefined, "fd00::5", "::0", "fd00::5"],
  ["::", undefined, "::1", "::", hostname()],
  ["::", undefined, "fe80::1%eth0", "::", hostname()],
  ["fd00::6", undefined, "fd00::5", "fd00::6", "fd00::6"],
])("--listen %s --advertise %s, reaching Redis from %s", (listen, advertise, source, host, advertised) => {
  expect(parsePeerAddress(listen, advertise)(source)).toMatchObject({ host, advertised: { host: advertised } });
});

test("an address with a zone means nothing to another machine", () => {
  expect(() => parsePeerAddress("::", "fe80::1%eth0")).toThrow(/--advertise must be HOST or HOST:PORT/);
});
