import type { TestProject } from "vitest/node";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { makeCertificates } from "./certificates.js";
import { BARE_ENV } from "./processes.js";
import { startOverTls } from "./tls-services.js";

declare module "vitest" {
  interface ProvidedContext {
    certificates: Awaited<ReturnType<typeof makeCertificates>>;
  }
}

/** Services that speak only TLS, under a private authority. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const folder = claimFolder(undefined, "certificates");
  const certificates = await makeCertificates(folder.path);
  const { server, client } = certificates;
  const options = { env: BARE_ENV, onProgress: (text) => console.error(text) };
  const services = await Promise.all(["redis", "amqp", "s3"].map((name) => startOverTls(name, server, options)));
  const env = Object.assign({}, ...services.map((service) => service.env));
  project.provide("certificates", certificates);
  project.provide("services", { ...env, HEDDLE_CERT_FILE: client.certFile, HEDDLE_KEY_FILE: client.keyFile });
  return () => Promise.all(services.map((service) => service.stop())).then(() => folder.release());
}
