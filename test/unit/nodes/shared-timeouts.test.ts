import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { SharedTimeouts } from "../../../src/workers/node/shared-timeouts.js";
import { TURN_FILE } from "../../../src/workers/protocol.js";
import { temporaryFolder } from "../../support/files.js";

test.each(["before", "after"])(
  "a call has its time back if the node hears of a stall %s it sees that call running again",
  (order) => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const executor = { folder: temporaryFolder(), process: { send() {} } };
    const slot = { executor, works: new Set() };
    const runs = (id) => writeFileSync(join(executor.folder, TURN_FILE), id);
    const expired = [];
    const timeouts = new SharedTimeouts(({ id }) => expired.push(id));
    for (const id of ["neighbour", "blocker"]) {
      const work = { id, dedicated: slot, phase: "listed", order: { spec: { timeout: 2000 } } };
      slot.works.add(work);
      timeouts.start(work);
    }
    runs("blocker");
    vi.advanceTimersByTime(3000);
    expect(expired).toEqual(["blocker"]);

    runs("neighbour");
    if (order === "after") vi.advanceTimersToNextTimer();
    timeouts.onStalled(slot, "blocker", 3000);
    vi.advanceTimersByTime(1900);
    expect(expired).toEqual(["blocker"]);
    vi.advanceTimersByTime(200);
    expect(expired).toEqual(["blocker", "neighbour"]);
  },
);
