import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findPrograms } from "../../../src/cluster/services/programs.js";
import { RECIPES } from "../../../src/cluster/services/recipes.js";

const PORT = 7000;

/** Redis, RabbitMQ or MinIO as `heddle up` starts it, but on the address of a host of the bed. */
export class BedService {
  private server;

  private constructor(
    readonly host,
    readonly env,
    private readonly launch,
  ) {}

  static async start(name, host, family) {
    const recipe = RECIPES[name];
    const [programs, password, { dir }] = [await findPrograms(recipe, {}), randomBytes(12).toString("hex"), host];
    // With everysec, a Redis whose disk is busy answers before it writes, and kill -9 is then a rollback.
    const redisConfig = { appendfsync: "always", unixsocket: "../redis.sock" };
    const plan = await recipe.local({ programs: programs.files, dir, port: PORT, password, redisConfig });
    const address = host[family];
    const move = (text) =>
      text
        .replace(`127.0.0.1:${PORT}`, `${family === "ipv6" ? `[${address}]` : address}:${PORT}`)
        .replace(/^bind .*/m, `bind ${address}`);
    mkdirSync(join(dir, "data"));
    for (const [file, text] of Object.entries(plan.files)) writeFileSync(join(dir, file), move(text));
    const run = ({ file, args, env }) => {
      const own = { PATH: programs.path, HOME: dir, RABBITMQ_NODE_IP_ADDRESS: address };
      return host.start(file, args.map(move), { cwd: dir, env: { ...env, ...own } });
    };
    if (plan.companion) run(plan.companion);
    const settings = Object.entries(recipe.settings(PORT, password, {})).map(([key, value]) => [key, move(value)]);
    const service = new BedService(host, Object.fromEntries(settings), () => [run(plan.server), recipe.readyLine]);
    await service.restart();
    return service;
  }

  async kill(signal) {
    this.server.signal(signal);
    if (signal === "SIGKILL") await this.server.ended;
  }

  async restart() {
    const [server, readyLine] = this.launch();
    await (this.server = server).printed(readyLine, 180_000);
  }
}
