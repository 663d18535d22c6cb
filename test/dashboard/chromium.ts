import { chromium } from "playwright-core";
import type { Browser } from "playwright-core";
import { which } from "../../src/cluster/services/which.js";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** The browser that CHROMIUM names, or else the one on PATH. */
export function launchChromium(): Promise<Browser> {
  const { CHROMIUM, PATH } = process.env;
  const executablePath = (CHROMIUM ? [CHROMIUM] : NAMES).map((name) => which(name, PATH)).find(Boolean);
  if (!executablePath) throw new Error("Chromium was not found: install it, or set CHROMIUM to its path.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
