import { createRequire } from "node:module";
import type * as DetectLibc from "detect-libc";

/** What compiled code is built for, such as `linux-x64-glibc`. */
export function thisPlatform(): string {
  const libc = (createRequire(import.meta.url)("detect-libc") as typeof DetectLibc).familySync();
  return [process.platform, process.arch, libc].filter(Boolean).join("-");
}
