import { UsageError } from "../../protocol/errors.js";
import { show } from "../../protocol/units.js";
import { resendLetters } from "../../replica/producers/resend.js";
import type { DeadLetter, DeadLetters } from "../../store/dead-letters.js";
import { counted } from "../format.js";
import { withDeadLetters, withStore } from "../session.js";

async function choose(letters: DeadLetters, ids: string[]): Promise<DeadLetter[]> {
  const chosen: DeadLetter[] = [];
  for await (const letter of letters.all()) if (ids.length === 0 || ids.includes(letter.id)) chosen.push(letter);
  const unknown = ids.find((id) => !chosen.some((letter) => letter.id === id));
  if (unknown !== undefined)
    throw new UsageError(`There is no dead letter ${show(unknown)}: see "heddle list dead-letters".`);
  return chosen;
}

export async function resend(
  ids: string[],
  { all = false, discard }: { all?: boolean; discard?: boolean },
): Promise<number> {
  if (all === ids.length > 0) throw new UsageError("Give the ids of dead letters, or --all.");
  await withStore((store) =>
    withDeadLetters(store, async (letters) => {
      const chosen = await choose(letters, ids);
      await (discard ? letters.remove(chosen) : resendLetters(store, letters, chosen));
      const messages = counted(chosen.length, "message");
      console.log(discard ? `Discarded ${messages}.` : `Sent ${messages} again.`);
    }),
  );
  return 0;
}
