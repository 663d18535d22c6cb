import { join } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import type { Environment } from "../../config/settings.js";
import type { Recipe } from "./types.js";

const USER = "heddle";

const serverEnv = (password: string): Record<string, string> => ({
  MINIO_ROOT_USER: USER,
  MINIO_ROOT_PASSWORD: password,
  MINIO_BROWSER: "off",
  MINIO_UPDATE: "off",
  MINIO_CALLHOME_ENABLE: "off",
});

const bucketAndRegion = (env: Environment): Record<string, string> => ({
  HEDDLE_S3_BUCKET: env.HEDDLE_S3_BUCKET || "heddle",
  AWS_REGION: env.AWS_REGION || "us-east-1",
});

export const minio: Recipe = {
  title: "MinIO",
  setting: "HEDDLE_S3_ENDPOINT",
  programs: ["minio"],
  condaPackage: "minio-server",
  image: { setting: "HEDDLE_S3_IMAGE", default: "chainguard/minio:latest" },
  readyLine: /API: http/,

  given(url, env) {
    const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN } = env;
    if (!AWS_ACCESS_KEY_ID || !AWS_SECRET_ACCESS_KEY) {
      throw new UsageError(
        "HEDDLE_S3_ENDPOINT is set without its credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY too, " +
          "or unset it to get a local MinIO.",
      );
    }
    return {
      HEDDLE_S3_ENDPOINT: url,
      ...bucketAndRegion(env),
      AWS_ACCESS_KEY_ID,
      AWS_SECRET_ACCESS_KEY,
      ...(AWS_SESSION_TOKEN && { AWS_SESSION_TOKEN }),
    };
  },

  settings: (port, password, env) => ({
    HEDDLE_S3_ENDPOINT: `http://127.0.0.1:${port}`,
    ...bucketAndRegion(env),
    AWS_ACCESS_KEY_ID: USER,
    AWS_SECRET_ACCESS_KEY: password,
    // A token from another account would be sent along with these keys, and refused.
    ...(env.AWS_SESSION_TOKEN && { AWS_SESSION_TOKEN: "" }),
  }),

  local: ({ programs: [server], dir, port, password }) => ({
    files: {},
    server: {
      file: server!,
      args: ["server", "--address", `127.0.0.1:${port}`, join(dir, "data")],
      env: serverEnv(password),
    },
  }),

  container: (password) => ({ port: 9000, dataPath: "/data", command: ["server", "/data"], env: serverEnv(password) }),
};
