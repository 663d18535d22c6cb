// Local services that speak only TLS. Redis and RabbitMQ also ask their clients for a certificate.
import { readFileSync } from "node:fs";
import { startLocalService } from "../../src/cluster/services/local.js";
import { RECIPES } from "../../src/cluster/services/recipes.js";

/** The directives with which a Redis or a Sentinel listens on loopback. */
export function listenOn(port, tls) {
  if (!tls) return { bind: "127.0.0.1", port: `${port}` };
  return {
    bind: "127.0.0.1",
    port: "0",
    "tls-port": `${port}`,
    "tls-ca-cert-file": JSON.stringify(tls.caFile),
    "tls-cert-file": JSON.stringify(tls.certFile),
    "tls-key-file": JSON.stringify(tls.keyFile),
    "tls-replication": "yes",
  };
}

/** Each changes the plan of a plain server. */
const SECURE = {
  redis({ files }, { port }, tls) {
    // A later directive replaces an earlier one.
    for (const directive of Object.entries(listenOn(port, tls))) files["redis.conf"] += `${directive.join(" ")}\n`;
  },
  amqp({ files, server }, { port }, { caFile, certFile, keyFile }) {
    delete server.env.RABBITMQ_NODE_IP_ADDRESS;
    delete server.env.RABBITMQ_NODE_PORT;
    files["rabbitmq.conf"] += `listeners.tcp = none
listeners.ssl.default = 127.0.0.1:${port}
ssl_options.cacertfile = ${caFile}
ssl_options.certfile = ${certFile}
ssl_options.keyfile = ${keyFile}
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
`;
  },
  s3({ files, server }, { dir }, { certFile, keyFile }) {
    // MinIO finds them by these names.
    files["public.crt"] = readFileSync(certFile, "utf8");
    files["private.key"] = readFileSync(keyFile, "utf8");
    server.args.splice(-1, 0, "--certs-dir", dir);
  },
};

/** `tls` has the server's PEM files. Without it the service is a plain one. */
export function startOverTls(name, tls, options) {
  if (!tls) return startLocalService(name, options);
  const plain = RECIPES[name];
  return startLocalService(name, options, {
    ...plain,
    settings(...given) {
      const settings = plain.settings(...given);
      const url = settings[plain.setting].replace("://", "s://");
      return { ...settings, [plain.setting]: url, HEDDLE_CA_FILE: tls.caFile };
    },
    async local(setup) {
      const plan = await plain.local(setup);
      SECURE[name](plan, setup, tls);
      return plan;
    },
  });
}
