// The built-in tasks that move users' own `s3://` objects. A folder is the objects under a prefix.
import { existsSync, mkdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import pLimit from "p-limit";
import { walk } from "../../../client/files/archive.js";
import { asFile } from "../../../client/files/placing.js";
import type { Ref } from "../../../client/objects/ref.js";
import { hashOf } from "../../../loader/cache.js";
import type { ObjectId } from "../../../protocol/ids.js";
import { ObjectLostError, RejectedError } from "../../../protocol/errors.js";
import { stepsOf } from "../../../protocol/values/files.js";
import { show } from "../../../protocol/units.js";
import { download } from "../arguments.js";
import type { Attempt } from "../attempt.js";
import { MadeFile } from "../outputs.js";
import { borrow, made } from "./files.js";

const AT_ONCE = 4;

function asPrefix(url: string): string {
  return url.endsWith("/") ? url : `${url}/`;
}

/** The cache may have a copy of the object as it is now. */
async function downloadFile(attempt: Attempt, url: string): Promise<MadeFile | Ref> {
  const describe = async (): Promise<string> =>
    hashOf([url, await attempt.external({ op: "describe", url, path: "" })]);
  // A refusal says more when it comes from the download.
  const source = await describe().catch(() => undefined);
  const copy = source && (await attempt.scope.ask({ op: "reuse", source, upload: null }));
  if (copy) return attempt.scope.adopt(copy as ObjectId, "made");
  const file = made(attempt, (await download(attempt, url)).path, url);
  return source && source === (await describe()) ? new MadeFile({ ...file.source, source }) : file;
}

export function listAddress(attempt: Attempt, url: string): Promise<string[]> {
  return attempt.external({ op: "list", url, path: "" });
}

export async function downloadAddress(
  attempt: Attempt,
  url: string,
  form: "file" | "directory",
): Promise<MadeFile | Ref> {
  if (form === "file") return downloadFile(attempt, url);
  const [root, prefix] = [attempt.scratch(), asPrefix(url)];
  const names = await listAddress(attempt, prefix);
  if (names.length === 0) throw new ObjectLostError(`There is nothing under ${prefix}: check the address.`);
  const files = names.flatMap((name) => {
    const steps = stepsOf(name);
    if (!steps) throw new RejectedError(`The key ${show(name)} under ${prefix} leads outside its folder: rename it.`);
    const path = join(root, ...steps);
    const isFolder = name === "" || name.endsWith("/");
    mkdirSync(isFolder ? path : dirname(path), { recursive: true });
    return isFolder ? [] : { url: prefix + name, path };
  });
  const limit = pLimit(AT_ONCE);
  await Promise.all(files.map((each) => limit(() => attempt.external({ op: "download", ...each }))));
  return made(attempt, root, url);
}

export async function uploadAddress(attempt: Attempt, value: unknown, url: string): Promise<void> {
  const content = asFile(value, "What save() is given");
  const path = await borrow(attempt, content);
  attempt.doneReading();
  if (content.file.form !== "directory") return void (await attempt.external({ op: "upload", url, path }));
  const files = [...walk(path)]
    .map(([steps]) => ({ url: asPrefix(url) + steps.join("/"), path: join(path, ...steps) }))
    .filter((each) => existsSync(each.path) && statSync(each.path).isFile());
  const limit = pLimit(AT_ONCE);
  await Promise.all(files.map((each) => limit(() => attempt.external({ op: "upload", ...each }))));
}
