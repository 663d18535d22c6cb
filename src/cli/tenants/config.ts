import { applyTenantFile } from "../../cluster/admin/tenant-file.js";
import { type LoadedTenantFile, loadTenantFile } from "../../config/tenant-file/load.js";
import { counted } from "../../protocol/format.js";
import { printable } from "../../support/printable.js";
import { printOutcome } from "../output.js";

function load(path: string, json: boolean | undefined): LoadedTenantFile {
  const file = loadTenantFile(path);
  if (!json) for (const warning of file.warnings) console.error(`heddle: ${path}: ${printable(warning)}`);
  return file;
}

export function validate(path: string, { json }: { json?: boolean }): void {
  const { checksum, warnings, partitions } = load(path, json);
  const counts = partitions.map(({ name, queues }) => ({ name, queues: queues.length }));
  const text = counts.map(({ name, queues }) => `${name} (${counted(queues, "queue")})`).join(", ");
  printOutcome(json, { checksum, partitions: counts, warnings }, () => `${path} is valid: ${text}.`);
}

export async function apply(path: string, { json }: { json?: boolean }): Promise<void> {
  const file = load(path, json);
  const { checksum, warnings } = file;
  const { changed, pending } = await applyTenantFile(file);
  const done = changed ? `Applied ${path}` : `${path} is in force already`;
  const rest = pending.length > 0 ? ` It is stored, and a replica has yet to bring it to ${pending.join(", ")}.` : "";
  printOutcome(json, { checksum, changed, pending, warnings }, () => `${done} (${checksum.slice(0, 12)}).${rest}`);
}
