import { UsageError } from "../protocol/errors.js";

/** Executors need process groups, signals and a POSIX shell. */
export function checkPlatform(): void {
  if (process.platform !== "win32") return;
  throw new UsageError(
    'On Windows, heddle needs WSL: run "wsl --install", and then install Node.js and your project inside it.',
  );
}
