import { once } from "node:events";
import { createServer } from "node:http";
import { create } from "tar";
import { onTestFinished } from "vitest";
import { folderWith } from "./files.js";

/**
 * Serves packages, given as their files by `name@version`, and gives the settings with which npm asks nobody else. The
 * last version of a name is its `latest`.
 */
export async function npmRegistry(packages) {
  const server = createServer(({ url }, response) => {
    const [, name, tarball] = url.split("/");
    const versions = Object.keys(packages).flatMap((spec) => (spec.startsWith(`${name}@`) ? spec.split("@")[1] : []));
    const manifest = (version) => JSON.parse(packages[`${name}@${version}`]["package.json"]);
    const entry = (version) => [
      version,
      { ...manifest(version), name, version, dist: { tarball: `${address}/${name}/${version}` } },
    ];
    if (versions.length === 0) return response.writeHead(404).end("{}");
    if (!tarball)
      return response.end(
        JSON.stringify({
          name,
          "dist-tags": { latest: versions.at(-1) },
          versions: Object.fromEntries(versions.map(entry)),
        }),
      );
    create({ cwd: folders[`${name}@${tarball}`], gzip: true, prefix: "package" }, ["."]).pipe(response);
  }).listen(0, "127.0.0.1");
  const folders = Object.fromEntries(Object.entries(packages).map(([spec, files]) => [spec, folderWith(files)]));
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const address = `http://127.0.0.1:${server.address().port}`;
  return { npm_config_registry: address, npm_config_cache: folderWith({}), npm_config_noproxy: "127.0.0.1" };
}
