// A thread of `runSeeds`. It takes the next seed until none is left, so all threads end together.
import { parentPort, workerData } from "node:worker_threads";
import { simulate } from "./simulate.js";

const { next, first, count } = workerData;

for (let index; (index = Atomics.add(next, 0, 1)) < count;) {
  try {
    parentPort.postMessage({ counts: simulate(first + index).set("seeds passed", 1) });
  } catch (error) {
    parentPort.postMessage({ failure: error.message });
  }
}
