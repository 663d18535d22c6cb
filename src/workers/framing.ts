// How a node and its executors write to each other: MessagePack frames, each after its length in four bytes.
import { streamCodec } from "../protocol/wire/wire.js";
import type { Report } from "./protocol.js";
import { packQuickResult, unpackQuickResult } from "./quick-results.js";

/** Gives a function that makes the frames of one stream. Each must be written, in order. */
export function framer<Message>(): (message: Message) => Buffer {
  const codec = streamCodec();
  return (message) => {
    const quick = packQuickResult(message as Report);
    if (quick) return quick;
    const body = codec.pack(message);
    const framed = Buffer.allocUnsafe(4 + body.length);
    framed.writeUInt32LE(body.length);
    framed.set(body, 4);
    return framed;
  };
}

/** Gives a function that takes a stream's chunks and calls `onMessage` for each whole frame. */
export function unframer<Message>(onMessage: (message: Message) => void): (chunk: Buffer) => void {
  const codec = streamCodec();
  let chunks: Buffer[] = [];
  let buffered = 0;
  let needed = 4;
  return (chunk) => {
    chunks.push(chunk);
    if ((buffered += chunk.length) < needed) return;
    const bytes = chunks.length === 1 ? chunk : Buffer.concat(chunks, buffered);
    let at = 0;
    for (;;) {
      needed = 4 + (bytes.length - at >= 4 ? bytes.readUInt32LE(at) : 0);
      if (bytes.length - at < needed) break;
      onMessage(
        (unpackQuickResult(bytes, at + 4, at + needed) ?? codec.unpack(bytes.subarray(at + 4, at + needed))) as Message,
      );
      at += needed;
    }
    chunks = at < bytes.length ? [bytes.subarray(at)] : [];
    buffered = bytes.length - at;
  };
}
