// Gives a call the result of an earlier one with the same code and inputs.
import type { Feature } from "../../handlers/feature.js";
import { blobsBehind } from "../../state/objects.js";
import { endDigesting, onDigests } from "./digesting.js";
import { forgetLost, onClear } from "./evicting.js";
import { onReuse } from "./files.js";
import { holdForLookup } from "./lookup.js";
import { watchPurity } from "./purity.js";
import { CacheState, type CacheTables } from "./state.js";
import { indexLoaded, storedCode, storedEntry } from "./stored.js";
import { cacheList, missOf } from "./views.js";

export const cache: Feature<CacheState, CacheTables> = {
  name: "cache",
  needs: [],
  state: () => new CacheState(),
  tables: { cachedCode: storedCode, cache: storedEntry },
  messages: {
    digests: onDigests,
    // `heard` has dealt with it.
    otherFiles() {},
    lost: (tables, _, { id }, out) => forgetLost(tables, [tables.objects.get(id) ?? []].flat(), out),
  },
  requests: { reuse: onReuse },
  questions: { clearCache: onClear },
  lists: { cache: cacheList },
  hooks: {
    takeReady: holdForLookup,
    heard: watchPurity,
    assigning(tables, { task }, assignment) {
      const files = task.spec.task.cache?.files && tables.entryOfTask.get(task.id)?.call?.files;
      if (files) assignment.files = files;
    },
    taskMoved(tables, task) {
      if (tables.digesting.size > 0 && task.state.kind === "finished") endDigesting(tables, task);
    },
    takeFailure(tables, task, { error }, out) {
      if (error.code === "OBJECT_LOST" && task.state.kind === "assigned")
        forgetLost(tables, blobsBehind(task.inputs), out);
      return false;
    },
    taskOutcome(tables, task, outcome) {
      if (task.spec.task.cache && outcome.type !== "cached") outcome.missed = missOf(tables, task.id);
      return false;
    },
    tick({ cacheTotals, cacheExpiries, cache }) {
      // What was in use may be so no more.
      cacheTotals.mayBeOver = cache.size > 0;
      cacheExpiries.dropVoid(cache);
    },
  },
  dueAt: ({ lookups, cacheTotals, cacheExpiries, now }) =>
    lookups.size > 0 || cacheTotals.mayBeOver ? now : cacheExpiries.next,
  load: indexLoaded,
  *resume(tables) {
    for (const entry of tables.cache.values()) yield entry.size ? undefined : void tables.settled.add(entry);
  },
  *check(tables) {
    for (const { id, entries } of tables.cachedCode.values())
      if (entries <= 0) yield `No entry has code ${id}, yet it is kept.`;
    for (const { id, call } of tables.cache.values())
      if (call && !tables.cachedCode.has(call.code)) yield `Entry ${id} has lost its code.`;
  },
};
