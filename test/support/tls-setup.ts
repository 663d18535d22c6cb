import type { TestProject } from "vitest/node";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { startServices } from "../../src/cluster/services/index.js";
import { makeCertificates } from "./certificates.js";
import { BARE_ENV } from "./processes.js";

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
  const services = await startServices({ tls: server, env: BARE_ENV, onProgress: (text) => console.error(text) });
  project.provide("certificates", certificates);
  project.provide("services", { ...services.env, HEDDLE_CERT_FILE: client.certFile, HEDDLE_KEY_FILE: client.keyFile });
  return () => services.stop().then(() => folder.release());
}
