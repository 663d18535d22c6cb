import { thisProcess } from "../client/context.js";
import type { OpenLink } from "../client/driver/connection.js";
import { hasServices, readSettings } from "../config/settings.js";

/** Each mode loads only its own libraries. */
export const openLink: OpenLink = async (options) => {
  const { embedded = !hasServices(process.env, options), partition, transport = "bullmq" } = options;
  if (thisProcess.isDebugged) return (await import("./embedded/debugged.js")).startDebugged(options);
  if (embedded) return (await import("./embedded/start.js")).startEmbedded(partition, options);
  const settings = readSettings(process.env, options);
  return (await import("./remote.js")).RemoteLink.open(settings, partition, transport);
};
