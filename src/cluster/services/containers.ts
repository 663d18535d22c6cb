import { setTimeout as sleep } from "node:timers/promises";
import type * as Testcontainers from "testcontainers";
import { ConnectionError, messageOf } from "../../protocol/errors.js";
import { claimHome } from "./home.js";
import { RECIPES } from "./recipes.js";
import { logTail } from "./supervised.js";
import { loadTestcontainers } from "./testcontainers.js";
import type { ServiceName, LaunchOptions, Services } from "./types.js";

const PROBE_TIMEOUT_MS = 3_000;
const START_TIMEOUT_MS = 120_000;

let probe: Promise<typeof Testcontainers | undefined> | undefined;

async function findRuntime(options: LaunchOptions): Promise<typeof Testcontainers | undefined> {
  const library = await loadTestcontainers(options).catch((error: unknown) => {
    options.onProgress?.(`Containers are not used, since testcontainers is not to be had. ${messageOf(error)}`);
  });
  if (!library) return undefined;
  const answer = library.getContainerRuntimeClient().then(() => library);
  return Promise.race([answer, sleep(PROBE_TIMEOUT_MS, undefined, { ref: false })]).catch(() => undefined);
}

/** Asked once, under a deadline: testcontainers has none, and does not remember a failure. */
export async function dockerAnswers(options: LaunchOptions = {}): Promise<boolean> {
  return (await (probe ??= findRuntime(options))) !== undefined;
}

/** If this process is killed, testcontainers' reaper removes the container. */
export async function startContainer(name: ServiceName, options: LaunchOptions): Promise<Services> {
  const { GenericContainer, Wait } = (await (probe ??= findRuntime(options))) as typeof Testcontainers;
  const { env = process.env } = options;
  const recipe = RECIPES[name];
  const image = env[recipe.image.setting] || recipe.image.default;
  const home = await claimHome(name, options.dir);
  const plan = recipe.container(home.password, options.redisConfig);

  // testcontainers publishes on every interface, and has no option for that.
  class LoopbackContainer extends GenericContainer {
    protected override async beforeContainerCreated(): Promise<void> {
      this.hostConfig.PortBindings = { [`${plan.port}/tcp`]: [{ HostIp: "127.0.0.1", HostPort: "0" }] };
    }
  }

  let output = "";
  try {
    const container = new LoopbackContainer(image)
      .withExposedPorts(plan.port)
      .withEnvironment(plan.env ?? {})
      .withCopyContentToContainer(Object.entries(plan.files ?? {}).map(([target, content]) => ({ target, content })))
      // As this user, so that the data can be removed, or read by a local server later.
      .withUser(`${process.getuid?.() ?? 0}:${process.getgid?.() ?? 0}`)
      .withBindMounts([{ source: home.dataPath, target: plan.dataPath }])
      .withLogConsumer((log) => log.on("data", (text) => (output = `${output}${text}\n`.slice(-8192))))
      .withWaitStrategy(Wait.forLogMessage(recipe.readyLine))
      .withStartupTimeout(START_TIMEOUT_MS);
    if (plan.command) container.withCommand(plan.command);
    const started = await container.start();
    return {
      env: recipe.settings(started.getMappedPort(plan.port), home.password, env),
      stop: () => started.stop({ timeout: options.dir === undefined ? 0 : 15_000 }).then(() => home.release()),
    };
  } catch (error) {
    await home.release();
    throw new ConnectionError(
      home.redact(
        `${recipe.title} did not start from the image ${image} (${(error as Error).message.trim()}). ` +
          `Set ${recipe.image.setting} to another image, or HEDDLE_CONTAINERS=off.${logTail(output)}`,
      ),
    );
  }
}
