import { expect, test } from "vitest";
import { readSettings } from "../../../src/config/settings.js";

const ENV = {
  HEDDLE_REDIS_URL: "redis://localhost",
  HEDDLE_S3_BUCKET: "blobs",
  AWS_ACCESS_KEY_ID: "id",
  AWS_SECRET_ACCESS_KEY: "key",
};

test("the option s3Region goes before AWS_REGION, and that before AWS_DEFAULT_REGION", () => {
  const regionOf = (env, options) => readSettings({ ...ENV, ...env }, options).s3.region;
  const both = { AWS_REGION: "eu-west-1", AWS_DEFAULT_REGION: "eu-west-2" };
  expect(regionOf(both, { s3Region: "eu-west-3" })).toBe("eu-west-3");
  expect(regionOf(both)).toBe("eu-west-1");
  expect(regionOf({ AWS_DEFAULT_REGION: "eu-west-2" })).toBe("eu-west-2");
  expect(regionOf({})).toBeUndefined();
});

test("AWS_SESSION_TOKEN goes with the keys", () => {
  const { credentials } = readSettings({ ...ENV, AWS_SESSION_TOKEN: "token" }).s3;
  expect(credentials).toEqual({ accessKeyId: "id", secretAccessKey: "key", sessionToken: "token" });
});

test("without keys, the machine's role is used only if HEDDLE_AWS_CHAIN is on", () => {
  const read = (HEDDLE_AWS_CHAIN) => () =>
    readSettings({ ...ENV, AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "", HEDDLE_AWS_CHAIN });
  for (const on of ["1", "true"]) expect(read(on)().s3.credentials).toBeUndefined();
  for (const off of ["0", "false", ""]) expect(read(off)).toThrow(/S3 needs credentials/);
  expect(read("no")).toThrow('HEDDLE_AWS_CHAIN must be 1 or 0, not "no".');
});
