// Measures recovery from failures, and the largest loads, with default settings: npm run bench:recovery [names]
import { disconnect, get } from "heddle";
import { Rig } from "../test/support/rig.js";
import { connectTo } from "./connect.js";
import { FLOWS } from "./recovery/flows.js";
import { newcomer } from "./recovery/newcomer.js";
import { SCENARIOS as FAULTS } from "./recovery/scenarios.js";
import { echo } from "./recovery/tasks.js";

const SCENARIOS: typeof FAULTS = { ...FAULTS, ...FLOWS, newcomer };
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS);
const unknown = names.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown !== undefined) {
  console.error(`Unknown scenario "${unknown}": use any of ${Object.keys(SCENARIOS).join(", ")}.`);
  process.exit(2);
}

function report(what: string, figure: string, target?: string): void {
  console.log(`  ${what.padEnd(58)} ${figure}${target ? ` (target: ${target})` : ""}`);
}

for (const name of names) {
  console.log(name);
  const rig = await Rig.start();
  try {
    for (const args of [["scheduler"], ["scheduler"], ["node", "--cpus", "2", "--dir", rig.dir]])
      await rig.daemon(args);
    await connectTo(rig.settings);
    await get(echo.remote(0));
    await SCENARIOS[name]?.(rig, report);
  } catch (error) {
    for (const { stderr } of rig.commands) console.error(stderr.slice(-20).join("\n"));
    throw error;
  } finally {
    await disconnect();
    await rig.stop();
  }
}
