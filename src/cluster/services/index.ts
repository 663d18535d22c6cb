// Redis, RabbitMQ and S3 for `heddle up`, the tests and the benchmarks. See docs/guides/local-cluster.md.
import { join } from "node:path";
import { ConnectionError } from "../../protocol/errors.js";
import { dockerAnswers, startContainer } from "./containers.js";
import { startLocalService } from "./local.js";
import { RECIPES } from "./recipes.js";
import { startTogether } from "./together.js";
import { SERVICE_NAMES, type ServiceName, type LaunchOptions, type Services } from "./types.js";

export interface ServicesOptions extends LaunchOptions {
  /** Default: all three. */
  only?: readonly ServiceName[];
}

export async function startServices(options: ServicesOptions = {}): Promise<Services> {
  const names = SERVICE_NAMES.filter((name) => options.only?.includes(name) ?? true);
  const started = new Map<ServiceName, Services>();
  let stopped: Promise<unknown> | undefined;
  const stop = async (): Promise<void> => {
    await (stopped ??= Promise.all([...started.values()].map((service) => service.stop())));
  };

  try {
    const starts = names.map((name) => async (signal: AbortSignal) => {
      const dir = options.dir === undefined ? undefined : join(options.dir, name);
      started.set(name, await provide(name, { ...options, dir, signal }));
    });
    await startTogether(starts, options.signal);
  } catch (error) {
    await stop();
    throw error;
  }
  return { env: Object.fromEntries(names.flatMap((name) => Object.entries(started.get(name)!.env))), stop };
}

async function provide(name: ServiceName, options: LaunchOptions): Promise<Services> {
  const { env = process.env, onProgress } = options;
  const recipe = RECIPES[name];

  const url = env[recipe.setting];
  if (url) {
    onProgress?.(`Using the server that ${recipe.setting} names`);
    return { env: recipe.given(url, env), stop: async () => {} };
  }

  if (env.HEDDLE_CONTAINERS !== "off" && (await dockerAnswers(options))) {
    onProgress?.(`Starting ${recipe.title} in a container`);
    try {
      return await startContainer(name, options);
    } catch (error) {
      // An image can vanish or be out of reach while the other ways still work.
      if (!(error instanceof ConnectionError)) throw error;
      onProgress?.(`${error.message}\nTrying ${recipe.title} as a local process instead`);
    }
  }

  const service = await startLocalService(name, options);
  onProgress?.(`${recipe.title} is ready on 127.0.0.1:${service.port}`);
  return service;
}
