import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { drive, startCluster } from "../support/scene.js";

export const MIB = 2 ** 20;
export const on = (task, name, options = {}) => task.options({ labels: { name }, ...options });

/** Nodes by name, each labelled with it, and this process as their driver. */
export async function withNodes(nodes, env = {}) {
  const described = Object.entries(nodes).map(([name, { flags = [], ...rest }]: [string, { flags? }]) => ({
    name,
    ...rest,
    flags: [...flags, "--label", `name=${name}`],
  }));
  const cluster = await startCluster({ nodes: described, env });
  await drive(cluster);
  return { cluster, ...Object.fromEntries(described.map(({ name }, index) => [name, cluster.nodes[index]])) };
}

/** The files in a node's cache, those that are coming or going too. */
export function cached(cluster, { pid }) {
  const folder = join(
    cluster.dir,
    readdirSync(cluster.dir).find((name) => name.startsWith(`heddle-node-${pid}-`)),
  );
  const lives = readdirSync(folder).filter((name) => name.startsWith("default."));
  return lives.flatMap((life) => {
    const cache = join(folder, life, "cache");
    return (statSync(cache, { throwIfNoEntry: false }) ? readdirSync(cache) : [])
      .map((name) => ({
        path: join(cache, name),
        size: statSync(join(cache, name), { throwIfNoEntry: false })?.size ?? 0,
      }))
      .filter(({ path }) => !path.includes("code-"));
  });
}

export const storedValues = async (cluster) => (await cluster.blobs()).filter((key) => !key.includes("/code-"));
