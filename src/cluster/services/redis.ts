import { join } from "node:path";
import type { Recipe } from "./types.js";

// AOF is the only persistence: snapshots on top of it would just add forks.
const DEFAULTS = { appendonly: "yes", appendfsync: "everysec", "maxmemory-policy": "noeviction", save: "" };

// The process is watched through its pid and its output, so these cannot be overridden.
const WATCHABLE = { daemonize: "no", logfile: "", loglevel: "notice" };

function configFile(overrides: Record<string, string> | undefined, fixed: Record<string, string>): string {
  return Object.entries({ ...DEFAULTS, ...overrides, ...WATCHABLE, ...fixed })
    .map(([directive, value]) => `${directive} ${value || '""'}\n`)
    .join("");
}

export const redis: Recipe = {
  title: "Redis",
  setting: "HEDDLE_REDIS_URL",
  programs: ["redis-server"],
  condaPackage: "redis-server",
  image: { setting: "HEDDLE_REDIS_IMAGE", default: "redis:8" },
  readyLine: /Ready to accept connections/,

  given: (url) => ({ HEDDLE_REDIS_URL: url }),
  settings: (port, password) => ({ HEDDLE_REDIS_URL: `redis://:${password}@127.0.0.1:${port}` }),

  local: ({ programs: [server], dir, port, password, redisConfig }) => ({
    files: {
      "redis.conf": configFile(redisConfig, { bind: "127.0.0.1", port: `${port}`, dir: "data", requirepass: password }),
    },
    server: { file: server!, args: [join(dir, "redis.conf")], env: {} },
  }),

  container: (password, redisConfig) => ({
    port: 6379,
    dataPath: "/data",
    command: ["redis-server", "/etc/redis.conf"],
    files: { "/etc/redis.conf": configFile(redisConfig, { port: "6379", dir: "/data", requirepass: password }) },
  }),
};
