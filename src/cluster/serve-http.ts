import { RemoteSource } from "./remote-source.js";
import { readCertificate } from "../http/access/certificate.js";
import { type HttpServer, startHttp } from "../http/server.js";
import type { Log } from "../support/log.js";
import { readSettings } from "../config/settings.js";

/** Serves the API and the dashboard of the cluster that the settings name. */
export async function serveCluster(
  host: string,
  port: number,
  replica: string | undefined,
  log: Log,
  isBehindProxy = false,
): Promise<HttpServer> {
  const tls = readCertificate(process.env);
  const source = await RemoteSource.open(readSettings(process.env));
  try {
    const { url, close } = await startHttp({ host, port, source, replica, log, tls, isBehindProxy });
    return { url, close: () => close().finally(() => source.close()) };
  } catch (error) {
    source.close();
    throw error;
  }
}
