import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

/** UTF-8, or what a byte order mark says. Bytes that are no such text throw, unless `fatal` is false. */
export function decodeText(bytes: Uint8Array, fatal = true): string {
  return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal }).decode(bytes);
}
