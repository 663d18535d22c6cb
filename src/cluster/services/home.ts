import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { claimFolder, type Folder } from "./folder.js";
import type { ServiceName } from "./types.js";

/** One service's folder, with what must stay the same for settings handed out earlier to keep working. */
export interface Home extends Folder {
  dataPath: string;
  password: string;
  lastPort: number | undefined;
  rememberPort(port: number): void;
  /** Makes a server's output safe to show. */
  redact(text: string): string;
}

export async function claimHome(name: ServiceName, dir: string | undefined): Promise<Home> {
  const folder = claimFolder(dir, name);
  const read = (file: string): string | undefined =>
    existsSync(join(folder.path, file)) ? readFileSync(join(folder.path, file), "utf8").trim() : undefined;
  const write = (file: string, text: string): void => {
    const path = join(folder.path, file);
    writeFileSync(`${path}.new`, text, { mode: 0o600 });
    renameSync(`${path}.new`, path);
  };

  try {
    const dataPath = join(folder.path, "data");
    mkdirSync(dataPath, { recursive: true, mode: 0o700 });
    const password = read("password") || randomBytes(18).toString("hex");
    write("password", password);
    return {
      ...folder,
      dataPath,
      password,
      lastPort: Number(read("port")) || undefined,
      rememberPort: (port) => write("port", `${port}`),
      redact: (text) => text.replaceAll(password, "***"),
    };
  } catch (error) {
    await folder.release();
    throw error;
  }
}
