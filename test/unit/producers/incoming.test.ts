import { expect, test } from "vitest";
import { fromAmqp, fromBullmq } from "../../../src/replica/producers/incoming.js";
import { republish } from "../../../src/replica/producers/republish.js";

const data = JSON.stringify({ deployment: "d", task: "f" });
const amqp = (messageId) => fromAmqp({ content: Buffer.from(data), properties: { messageId } }, 1000);
const bullmq = (name, opts = {}) => fromBullmq({ name, data, opts, id: "1", timestamp: 5 }, 1000);

async function held({ original, message }) {
  let name;
  await republish(original, "holding-d", { queue: () => ({ add: (given) => (name = given) }) }, message.isBrief);
  return bullmq(name);
}

test("only a message with no id of its producer's is brief, also after its holding queue", async () => {
  const first = [amqp(undefined), amqp("own"), bullmq("job"), bullmq("job", { jobId: "own" })];
  const again = [amqp(first[0].key), amqp("own"), await held(first[2]), await held(first[3])];
  expect(first.map(({ message }) => message.isBrief)).toEqual([true, false, true, false]);
  expect(again.map(({ key, message }) => [key, message.isBrief])).toEqual(
    first.map(({ key, message }) => [key, message.isBrief]),
  );
});
