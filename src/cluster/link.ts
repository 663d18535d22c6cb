import type { OpenLink } from "../client/connection.js";
import { hasServices, readSettings } from "../support/settings.js";

/** Each mode loads only its own libraries. */
export const openLink: OpenLink = async (options) => {
  const { embedded = !hasServices(process.env, options), partition, transport = "bullmq", cpus } = options;
  if (embedded) return (await import("./start-embedded.js")).startEmbedded(partition, cpus);
  const settings = readSettings(process.env, options);
  return (await import("./remote.js")).RemoteLink.open(settings, partition, transport);
};
