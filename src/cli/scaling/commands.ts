import type { Command } from "commander";

export function addScalingCommands(_heddle: Command, _exit: (code: number) => void): void {}
