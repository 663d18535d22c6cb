import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ConnectionError } from "../../protocol/errors.js";
import { claimHome, type Home } from "./home.js";
import { freePort } from "./ports.js";
import { findPrograms, type Programs } from "./programs.js";
import { RECIPES } from "./recipes.js";
import { logTail, Supervised } from "./supervised.js";
import type { Command, Recipe, ServiceName, LaunchOptions, Services } from "./types.js";

const START_TIMEOUT_MS = 120_000;
const STOP_GRACE_MS = 15_000;
const PORT_ATTEMPTS = 5;
const PORT_TAKEN = /already in use|in use by|eaddrinuse/i;

export interface LocalService extends Services {
  readonly dir: string;
  readonly port: number;
  /** The server itself, not a launcher. It changes with each restart. */
  readonly pid: number;
  /** Signals the server. For SIGKILL and SIGTERM it resolves once the server is gone. */
  kill(signal: NodeJS.Signals): Promise<void>;
  /** Stops the server if it still runs, and starts it on the same port and data. */
  restart(): Promise<void>;
}

/** Starts a service as a process on this machine, whatever the settings say. */
export async function startLocalService(
  name: ServiceName,
  options: LaunchOptions = {},
  recipe = RECIPES[name],
): Promise<LocalService> {
  const programs = await findPrograms(recipe, options);
  const service = new LocalServer(recipe, programs, await claimHome(name, options.dir), options);
  try {
    await service.start();
    return service;
  } catch (error) {
    await service.stop();
    throw error;
  }
}

class LocalServer implements LocalService {
  port = 0;
  #server?: Supervised;
  #companion?: Supervised;
  #expectedToRun = false;
  #stopped?: Promise<void>;

  constructor(
    private readonly recipe: Recipe,
    private readonly programs: Programs,
    private readonly home: Home,
    private readonly options: LaunchOptions,
  ) {}

  get env(): Record<string, string> {
    return this.recipe.settings(this.port, this.home.password, this.options.env ?? process.env);
  }

  get dir(): string {
    return this.home.path;
  }

  get pid(): number {
    return this.#server!.pid;
  }

  async start(): Promise<void> {
    await this.#launch(async (attempt) => (attempt === 1 && this.home.lastPort) || freePort(), this.options.signal);
    this.home.rememberPort(this.port);
  }

  async kill(signal: NodeJS.Signals): Promise<void> {
    const fatal = signal === "SIGKILL" || signal === "SIGTERM";
    if (fatal) this.#expectedToRun = false;
    this.#server?.kill(signal);
    if (fatal) await this.#server?.ended;
  }

  async restart(): Promise<void> {
    await this.#halt(STOP_GRACE_MS);
    await this.#launch(async () => this.port);
  }

  stop(): Promise<void> {
    // Data that is about to be removed needs no orderly shutdown.
    const graceMs = this.options.dir === undefined ? 0 : STOP_GRACE_MS;
    return (this.#stopped ??= this.#halt(graceMs).then(() => this.home.release()));
  }

  async #launch(choosePort: (attempt: number) => Promise<number>, signal?: AbortSignal): Promise<void> {
    const { title, readyLine } = this.recipe;
    for (let attempt = 1; ; attempt++) {
      this.port = await choosePort(attempt);
      const server = await this.#spawn();
      const failure = await server.whyNotReady(() => readyLine.test(server.output()), START_TIMEOUT_MS, signal);
      if (!failure) return this.#reportDeathOf(server);

      await this.#halt(0);
      const output = this.home.redact(this.#companion?.output() ?? server.output());
      if (attempt < PORT_ATTEMPTS && PORT_TAKEN.test(output)) continue;
      throw new ConnectionError(`${title} did not start on 127.0.0.1:${this.port}: it ${failure}.${logTail(output)}`);
    }
  }

  async #spawn(): Promise<Supervised> {
    const { dir, port, programs, home } = this;
    const { env = process.env, redisConfig } = this.options;
    const plan = await this.recipe.local({ programs: programs.files, dir, port, password: home.password, redisConfig });
    if (this.#stopped) throw new ConnectionError(`${this.recipe.title} was stopped for good; start a new one.`);
    for (const [file, text] of Object.entries(plan.files)) writeFileSync(join(dir, file), text, { mode: 0o600 });

    // Little is inherited, because the servers read dozens of variables that are meant for other instances.
    const base = { PATH: programs.path, HOME: dir, LANG: env.LANG, LD_LIBRARY_PATH: env.LD_LIBRARY_PATH };
    const run = (command: Command): Supervised =>
      new Supervised({ ...command, env: { ...base, ...command.env } }, join(dir, "output.log"), dir);
    this.#companion = plan.companion && run(plan.companion);
    return (this.#server = run(plan.server));
  }

  #reportDeathOf(server: Supervised): void {
    this.#expectedToRun = true;
    void server.ended.then((how) => {
      if (!this.#expectedToRun) return;
      this.options.onProgress?.(`${this.recipe.title} ${how}.${logTail(this.home.redact(server.output()))}`);
    });
  }

  async #halt(graceMs: number): Promise<void> {
    this.#expectedToRun = false;
    await this.#server?.stop(graceMs);
    await this.#companion?.stop();
  }
}
