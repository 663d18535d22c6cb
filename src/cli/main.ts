#!/usr/bin/env node
import { printError } from "../client/report.js";
import { HeddleError } from "../protocol/errors.js";
import { checkPlatform } from "../support/platform.js";
import { printableLines } from "../support/printable.js";
import { heddle } from "./commands.js";
import { exit } from "./output.js";

async function main(): Promise<void> {
  checkPlatform();
  await heddle.parseAsync();
}

main().catch((error: unknown) => {
  if (error instanceof HeddleError) error.message = printableLines(error.message);
  printError(error);
  exit(1);
});
