// A driver that is told by SIGUSR2 to start some work and disconnect. It has to end by itself.
import { connect, disconnect, put } from "heddle";

await connect();
process.once("SIGUSR2", async () => {
  put(new Uint8Array(300_000));
  await new Promise(setImmediate);
  await disconnect();
  console.log("disconnected");
});
console.log("connected");
