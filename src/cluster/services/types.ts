import type { Environment } from "../../config/settings.js";

export const SERVICE_NAMES = ["redis", "amqp", "s3"] as const;
export type ServiceName = (typeof SERVICE_NAMES)[number];

export interface LaunchOptions {
  /** Keeps data and credentials here. Without it they live in a temporary folder that `stop` removes. */
  dir?: string;
  /** Where settings, PATH and the cache folder are read from. Default: `process.env`. */
  env?: Environment;
  /** Directives for redis.conf, which win over heddle's defaults. */
  redisConfig?: Record<string, string>;
  onProgress?: (text: string) => void;
  /** Gives up a start that is under way. */
  signal?: AbortSignal;
}

export interface Services {
  /** The settings by which heddle reaches the services. */
  env: Record<string, string>;
  stop(): Promise<void>;
}

export interface Command {
  file: string;
  args: string[];
  env: Environment;
}

interface LocalSetup {
  /** The full paths of the recipe's `programs`, in order. */
  programs: string[];
  dir: string;
  port: number;
  password: string;
  redisConfig?: Record<string, string>;
}

interface LocalPlan {
  /** Contents by file name, written into the service's folder. */
  files: Record<string, string>;
  server: Command;
  companion?: Command;
}

interface ContainerPlan {
  port: number;
  /** Where the container keeps what `dir` should preserve. */
  dataPath: string;
  command?: string[];
  env?: Record<string, string>;
  /** Contents by path in the container. */
  files?: Record<string, string>;
}

/** Everything that differs between one service and the next. */
export interface Recipe {
  title: string;
  /** The setting that names a server which already runs. */
  setting: string;
  programs: string[];
  condaPackage: string;
  image: { setting: string; default: string };
  /** Readiness is read from the log, since a port that answers may belong to someone who took it first. */
  readyLine: RegExp;
  /** The settings for a server that already runs at `url`. */
  given(url: string, env: Environment): Record<string, string>;
  /** The settings for a server that heddle started. */
  settings(port: number, password: string, env: Environment): Record<string, string>;
  local(setup: LocalSetup): LocalPlan | Promise<LocalPlan>;
  container(password: string, redisConfig?: Record<string, string>): ContainerPlan;
}
