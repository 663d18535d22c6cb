// The thread from which `heddle run --dashboard` serves, so that a busy program does not hold it up, nor it the program's end.
import { parentPort, workerData } from "node:worker_threads";
import { SILENT } from "../support/log.js";
import { serveCluster } from "../cluster/serve-http.js";

parentPort?.postMessage((await serveCluster("127.0.0.1", workerData as number, undefined, SILENT)).url);
