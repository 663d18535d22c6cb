import { ROOT } from "../support/processes.js";

export const FIXTURES = `${ROOT}test/executors/fixtures`;
export const PYTHON = `python3 "${FIXTURES}/tasks.py"`;
