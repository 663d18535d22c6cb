// Gives attempts that were sent ahead of their inputs the results that this node has made.
import type { AttemptId } from "../../protocol/ids.js";
import type { Reporter } from "./reporter.js";
import type { SlotWork, Work } from "./work.js";

/**
 * `ready`: it can join the list, whose executor passes on the rest. `fetch`: it has been given large results, to be
 * pinned first. `later`: a result is still being made. `never`: it must go back.
 */
type Fed = "ready" | "fetch" | "later" | "never";

export function feed(work: SlotWork, works: Map<AttemptId, Work>, reporter: Reporter): Fed {
  const { assignment, slot } = work;
  if (!assignment.after) return "ready";
  const countBlobs = (): number => assignment.inputs.filter(({ kind }) => kind === "blob").length;
  const before = countBlobs();
  const lacking = reporter.results.feed(assignment, ({ reported }) => reported && reporter.follow(work, reported));
  if (countBlobs() > before) return "fetch";
  let fed: Fed = "ready";
  for (const id of lacking) {
    const maker = works.get(id);
    if (!maker?.slot || maker.phase === "reporting" || maker.slot.paused) return "never";
    // What waits for an upload is reported later, and must not be overtaken by what reads it.
    if (maker.slot !== slot || maker.phase !== "listed" || maker.turn?.last) fed = "later";
  }
  return fed;
}
