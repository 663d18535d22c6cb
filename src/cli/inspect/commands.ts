import type { Command } from "commander";

export function addInspectCommands(_heddle: Command, _exit: (code: number) => void): void {}
