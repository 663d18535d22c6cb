import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { context } from "heddle";

/** Has a task stay connected to the witness for a time. Like most code, it pays no heed to its signal. */
export async function visit(address, name, millis) {
  const { nodeName: node, taskId } = context();
  const socket = connect(address).resume();
  await once(socket, "connect");
  socket.write(JSON.stringify({ name, node, taskId }));
  await sleep(millis);
  await once(socket.end(), "close");
  return node;
}
