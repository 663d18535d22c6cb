// Small values that all jobs of a tenant queue share.
import type { Feature } from "../../handlers/feature.js";
import { onKvDelete, onKvGet, onKvKeys, onKvSet } from "./requests.js";
import { KvState, storedEntry, type KvTables } from "./state.js";

export const kv: Feature<KvState, KvTables> = {
  name: "kv",
  needs: [],
  state: () => new KvState(),
  tables: { kv: storedEntry },
  requests: { kvSet: onKvSet, kvGet: onKvGet, kvDelete: onKvDelete, kvKeys: onKvKeys },
};
