import type { Command } from "commander";

export function addTokenCommands(_heddle: Command, _exit: (code: number) => void): void {}
