import { setTimeout as pause } from "node:timers/promises";
import { context, task, use } from "heddle";
import { z } from "zod";

// The place for an error tracker: it sees each attempt's error, with the id of the request that led to it.
use({
  run: ({ task, meta }, next) =>
    next().catch((error) => console.error(`${task} failed in ${meta.requestId}: ${error}`)),
});

const Prompt = z.object({ topic: z.string().min(1).max(100), words: z.int().min(1).max(1000).default(60) });

/** It stands in for a language model. */
export const tell = task(
  "tell",
  async (prompt: z.input<typeof Prompt>) => {
    const { topic, words = 0 } = prompt;
    for (let count = 1; count <= words; count++) {
      context().emit(`${topic}${count} `);
      await pause(50, undefined, { signal: context().signal });
    }
    return { words, requestId: context().meta.requestId };
  },
  { input: Prompt, concurrency: 100 },
);
