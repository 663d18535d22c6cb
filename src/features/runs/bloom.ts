// Bloom filters. The first byte of one says how many bits each member sets. They are stored, so the hash cannot change.
const FIRST_HASH = 0x811c9dc5;
const BITS_PER_MEMBER = 16;

function extend(hash: number, text: string, at: number): number {
  return Math.imul(hash ^ text.charCodeAt(at), 16777619);
}

function bitOf(filter: Uint8Array, hash: number, probe: number): number {
  let mixed = hash + Math.imul(probe, 0x9e3779b9);
  mixed = Math.imul(mixed ^ (mixed >>> 16), 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return 8 + (((mixed ^ (mixed >>> 16)) >>> 0) % (8 * (filter.length - 1)));
}

export function hashOf(text: string): number {
  let hash = FIRST_HASH;
  for (let at = 0; at < text.length; at++) hash = extend(hash, text, at);
  return hash;
}

/** The hash of each of its beginnings. */
export function prefixHashes(text: string): number[] {
  const hashes: number[] = [];
  for (let at = 0, hash = FIRST_HASH; at < text.length; at++) hashes.push((hash = extend(hash, text, at)));
  return hashes;
}

/** Where `mostBits` leaves few for a member, a search has many members to ask for, and so is still seldom misled. */
export function filterOf(members: ReadonlySet<number>, mostBits = Infinity): Uint8Array {
  const count = Math.max(1, members.size);
  const bits = Math.max(count, Math.min(BITS_PER_MEMBER * count, mostBits));
  const filter = Buffer.alloc(1 + Math.ceil(bits / 8));
  const probes = (filter[0] = Math.max(1, Math.round((Math.LN2 * bits) / count)));
  for (const hash of members)
    for (let probe = 0; probe < probes; probe++) {
      const bit = bitOf(filter, hash, probe);
      (filter[bit >>> 3] as number) |= 1 << (bit & 7);
    }
  return filter;
}

export function mayHave(filter: Uint8Array, hash: number): boolean {
  for (let probe = 0; probe < (filter[0] as number); probe++) {
    const bit = bitOf(filter, hash, probe);
    if (((filter[bit >>> 3] as number) & (1 << (bit & 7))) === 0) return false;
  }
  return true;
}
