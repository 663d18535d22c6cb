// Runs in a worker thread or a forked process, ahead of its script. A process finds its parent's settings in the cache.
import { getEnvironmentData } from "node:worker_threads";
import { readCached } from "./cache.js";
import { installLoader, SETTINGS_KEY } from "./install.js";
import { type LoaderSettings, settings } from "./settings.js";

const { key = "", cache } = Object.fromEntries(new URL(import.meta.url).searchParams);
const inherited = getEnvironmentData(SETTINGS_KEY) as LoaderSettings | undefined;
await installLoader(inherited ?? readCached<LoaderSettings>(key, cache || undefined) ?? settings);
