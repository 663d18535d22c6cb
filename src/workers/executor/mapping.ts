// Maps a file copy-on-write over the pages of an ordinary buffer. So the buffer can be changed and transferred like any
// other, and the mapping ends when it is freed. Node has no mmap, so this calls the C library.
import { createRequire } from "node:module";
import { familySync, GLIBC } from "detect-libc";
import type * as Koffi from "koffi";
import { ARRAY_HEAD } from "../../protocol/values/large-arrays.js";
import { MIB } from "../../protocol/units.js";

/** Less is read as quickly. */
const LEAST_MAPPED = MIB;

const READ_AND_WRITE = 0x3;
const MAP = { private: 0x2, fixed: 0x10, anonymous: 0x20 };
const MALLOC = { trimThreshold: -1, mmapThreshold: -3 };
/** Where glibc's own threshold comes to rest in a process that frees large blocks. */
const USUAL_THRESHOLD = 32 * MIB;
/** In the word before a block: it has pages of its own, which `free` unmaps. */
const IS_MMAPPED = 2n;

interface Libc {
  koffi: typeof Koffi;
  page: number;
  mmap(address: bigint, length: number, protection: number, flags: number, fd: number, offset: number): number | bigint;
  mallopt(option: number, value: number): number;
}

let loaded: Libc | null | undefined;

function loadLibc(): Libc | null {
  if (familySync() !== GLIBC || !["x64", "arm64"].includes(process.arch)) return null;
  const koffi = createRequire(import.meta.url)("koffi") as typeof Koffi;
  const library = koffi.load("libc.so.6");
  const libc: Libc = {
    koffi,
    page: library.func("int getpagesize()")() as number,
    mmap: library.func("uintptr_t mmap(uintptr_t, size_t, int, int, int, long)"),
    mallopt: library.func("int mallopt(int, int)"),
  };
  libc.mallopt(MALLOC.trimThreshold, 2 * USUAL_THRESHOLD);
  return libc;
}

function allocateAnew({ mallopt }: Libc, size: number): Buffer {
  mallopt(MALLOC.mmapThreshold, LEAST_MAPPED);
  try {
    return Buffer.allocUnsafeSlow(size);
  } finally {
    mallopt(MALLOC.mmapThreshold, USUAL_THRESHOLD);
  }
}

/**
 * A buffer for `length` bytes of a file from `start`, of which the first `unread` are left to the caller. The file must
 * never be changed or cut short. From `ARRAY_HEAD`, the buffer has its `ArrayBuffer` to itself.
 */
export function mapFile(fd: number, start: number, length: number): { bytes: Buffer; unread: number } {
  const libc = length >= LEAST_MAPPED && (loaded === undefined ? (loaded = loadLibc()) : loaded);
  if (!libc) return { bytes: Buffer.allocUnsafeSlow(length), unread: length };
  const { koffi, page, mmap } = libc;
  const gap = (start + page - ARRAY_HEAD) % page;
  const whole = allocateAnew(libc, gap + length).fill(0, 0, gap);
  const [bytes, address] = [whole.subarray(gap), koffi.address(whole)];
  const hasOwnPages =
    address % BigInt(page) === BigInt(ARRAY_HEAD) && BigInt(koffi.decode(address - 8n, "uint64_t")) & IS_MMAPPED;
  // Memory that is used again is quick to fill.
  if (!hasOwnPages) return { bytes, unread: length };

  const unread = page - (start % page);
  const at = address + BigInt(gap + unread);
  const map = (flags: number, file: number, offset: number): boolean =>
    BigInt(mmap(at, length - unread, READ_AND_WRITE, MAP.private | MAP.fixed | flags, file, offset)) === at;
  if (map(0, fd, start + unread)) return { bytes, unread };
  // Some file systems cannot be mapped, and the attempt may have taken the pages away.
  if (!map(MAP.anonymous, -1, 0)) process.abort();
  return { bytes, unread: length };
}
