import { Amqp, AmqpPublisher } from "../../broker/amqp.js";
import { openForeignQueue } from "../../broker/bullmq.js";
import { UsageError } from "../../protocol/errors.js";
import { show } from "../../protocol/units.js";
import { republish, SUBMIT_QUEUE } from "../../replica/producers/republish.js";
import type { DeadLetter, DeadLetters } from "../../store/dead-letters.js";
import { SILENT } from "../../support/log.js";
import { withDeadLetters, withStore } from "../session.js";
import type { Store } from "../session.js";

async function choose(letters: DeadLetters, ids: string[]): Promise<DeadLetter[]> {
  const chosen: DeadLetter[] = [];
  for await (const letter of letters.all()) if (ids.length === 0 || ids.includes(letter.id)) chosen.push(letter);
  const unknown = ids.find((id) => !chosen.some((letter) => letter.id === id));
  if (unknown !== undefined)
    throw new UsageError(`There is no dead letter ${show(unknown)}: see "heddle list dead-letters".`);
  return chosen;
}

/** Each is removed only once its broker has it again. */
async function publish({ redis, settings, cluster }: Store, letters: DeadLetters, chosen: DeadLetter[]): Promise<void> {
  const { amqpUrl } = settings;
  const amqp = amqpUrl && chosen.some(({ broker }) => broker === "amqp") ? await Amqp.open(amqpUrl, SILENT) : undefined;
  const queue = openForeignQueue(redis, cluster, SUBMIT_QUEUE);
  const brokers = { cluster, queue: () => queue, publisher: amqp && new AmqpPublisher(amqp) };
  try {
    for (const letter of chosen) {
      await republish({ ...letter, body: await letters.bodyOf(letter) }, SUBMIT_QUEUE, brokers);
      await letters.remove([letter]);
    }
  } finally {
    await amqp?.close();
  }
}

export async function resend(
  ids: string[],
  { all = false, discard }: { all?: boolean; discard?: boolean },
): Promise<number> {
  if (all === ids.length > 0) throw new UsageError("Give the ids of dead letters, or --all.");
  await withStore((store) =>
    withDeadLetters(store, async (letters) => {
      const chosen = await choose(letters, ids);
      await (discard ? letters.remove(chosen) : publish(store, letters, chosen));
      console.log(
        `${discard ? "Discarded" : "Sent"} ${chosen.length} ${chosen.length === 1 ? "message" : "messages"}${discard ? "" : " again"}.`,
      );
    }),
  );
  return 0;
}
