import { existsSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "./ports.js";
import type { Recipe } from "./types.js";

// The data folder is tied to the node's name, so it never varies. A private epmd keeps brokers from clashing.
const NODE_NAME = "heddle@localhost";

// Few schedulers, not pinned to cores and never spinning: the broker shares this machine with the tasks.
const SMALL_AND_IDLE = "+pc unicode +S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none";

const account = (password: string): string => `default_user = heddle\ndefault_pass = ${password}\n`;

/** Debian's `rabbitmq-server` is a wrapper that insists on the system's account and folders. */
function unwrapped(server: string): string {
  const script = join(server, "../../lib/rabbitmq/bin/rabbitmq-server");
  return existsSync(script) ? script : server;
}

export const rabbitmq: Recipe = {
  title: "RabbitMQ",
  setting: "HEDDLE_AMQP_URL",
  programs: ["rabbitmq-server", "epmd"],
  condaPackage: "rabbitmq-server",
  image: { setting: "HEDDLE_AMQP_IMAGE", default: "rabbitmq:4.2" },
  readyLine: /Server startup complete/,

  given: (url) => ({ HEDDLE_AMQP_URL: url }),
  settings: (port, password) => ({ HEDDLE_AMQP_URL: `amqp://heddle:${password}@127.0.0.1:${port}` }),

  async local({ programs: [server, epmd], dir, port, password }) {
    const epmdEnv = { ERL_EPMD_ADDRESS: "127.0.0.1", ERL_EPMD_PORT: `${await freePort()}` };
    return {
      files: {
        "rabbitmq.conf": `${account(password)}distribution.listener.interface = 127.0.0.1\n`,
        "rabbitmq-env.conf": "",
        enabled_plugins: "[].\n",
      },
      // Left to itself, Erlang starts epmd as a daemon that outlives everything.
      companion: { file: epmd!, args: [], env: epmdEnv },
      server: {
        file: unwrapped(server!),
        args: [],
        env: {
          ...epmdEnv,
          ERL_AFLAGS: "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
          ERL_CRASH_DUMP_SECONDS: "0",
          // With this the launcher execs the VM instead of forking it, so the pid is the broker's own.
          RABBITMQ_ALLOW_INPUT: "true",
          RABBITMQ_SERVER_ERL_ARGS: `${SMALL_AND_IDLE} -noinput`,
          RABBITMQ_NODENAME: NODE_NAME,
          RABBITMQ_NODE_IP_ADDRESS: "127.0.0.1",
          RABBITMQ_NODE_PORT: `${port}`,
          RABBITMQ_DIST_PORT: `${await freePort()}`,
          RABBITMQ_CONFIG_FILE: join(dir, "rabbitmq.conf"),
          RABBITMQ_CONFIG_FILES: join(dir, "conf.d"),
          RABBITMQ_ADVANCED_CONFIG_FILE: join(dir, "advanced.config"),
          RABBITMQ_CONF_ENV_FILE: join(dir, "rabbitmq-env.conf"),
          RABBITMQ_ENABLED_PLUGINS_FILE: join(dir, "enabled_plugins"),
          RABBITMQ_MNESIA_BASE: join(dir, "data", "mnesia"),
          RABBITMQ_LOG_BASE: dir,
          RABBITMQ_LOGS: "-",
        },
      },
    };
  },

  container: (password) => ({
    port: 5672,
    dataPath: "/var/lib/rabbitmq",
    env: { RABBITMQ_NODENAME: NODE_NAME, RABBITMQ_SERVER_ERL_ARGS: SMALL_AND_IDLE },
    files: { "/etc/rabbitmq/conf.d/90-heddle.conf": account(password) },
  }),
};
