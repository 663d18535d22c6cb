/** The entries of `src/protocol/lists.ts` without their functions. `scripts/build.js` puts them in. */
declare const LISTS: typeof import("../../src/protocol/lists").ALL_LISTS;
