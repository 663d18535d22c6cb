// What a key's task emits, and then its answer, as server-sent events.
import { answerWith } from "../../features/submissions/results.js";
import { CURSOR_PATTERN, cursorAfter, type EmitPage } from "../../protocol/emits.js";
import { ConnectionError, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { pause } from "../../support/time.js";
import type { Context } from "../route.js";
import { KEEP_ALIVE, named, sendEvents } from "./server-sent.js";
import { findKey, type Place, result, unknownKey } from "./submit.js";

const FIRST_POLL: Millis = 25;
const LAST_POLL: Millis = 250;

function ask(
  { partition, deployment, key }: Place,
  after: string | null,
  { inspector, who }: Context,
): Promise<EmitPage<string> | null> {
  return inspector.ask(partition, { op: "follow", deployment, key, after }, who);
}

function textOf(page: EmitPage<string>, key: string): string {
  const { values, restarted, missed } = page;
  const events = values.map((base64, at) => {
    const written = answerWith(key, { bytes: Buffer.from(base64, "base64"), refs: [] });
    const event = "value" in written ? `data: ${JSON.stringify(written.value)}\n\n` : named("unwritable", written);
    return `id: ${cursorAfter(page, at + 1)}\n${event}`;
  });
  const notices = [...(restarted ? [named("restart", {})] : []), ...(missed > 0 ? [named("missed", { missed })] : [])];
  return values.length > 0 || page.isLast ? [...notices, ...events].join("") : "";
}

async function* eventsOf(
  place: Place,
  first: EmitPage<string>,
  from: string | null,
  context: Context,
): AsyncGenerator<string> {
  const { deployment, key } = place;
  let [page, after, poll, wroteAt] = [first, from, FIRST_POLL, performance.now()];
  for (;;) {
    const text = textOf(page, key) || (performance.now() - wroteAt > KEEP_ALIVE ? ":\n\n" : "");
    if (text) wroteAt = performance.now();
    yield text;
    if (page.isLast) break;
    if (page.values.length > 0) [after, poll] = [cursorAfter(page, page.values.length), FIRST_POLL];
    await pause((poll = Math.min(LAST_POLL, 1.2 * poll)), context.closed);
    // Between two leaders nobody answers, and the values are still there afterwards.
    const next = await ask(place, after, context).catch((error: unknown) => {
      if (error instanceof ConnectionError) return { ...page, values: [] };
      throw error;
    });
    if (!next) throw unknownKey(place);
    page = next;
  }
  for (;;) {
    const answer = await result(deployment, key, KEEP_ALIVE, context);
    if ("ok" in answer) return yield named("end", answer);
    yield ":\n\n";
  }
}

export async function follow(
  deployment: string,
  key: string,
  given: string | undefined,
  context: Context,
): Promise<void> {
  const after = String(context.request.headers["last-event-id"] || given || "") || null;
  if (after !== null && !CURSOR_PATTERN.test(after))
    throw new UsageError("The cursor must be the id of an event of this route: leave it out to start from the first.");
  const [place, first] = await findKey(deployment, key, context, (each) => ask(each, after, context));
  await sendEvents(context, "retry: 1000\n\n", eventsOf(place, first, after, context));
}
