/** Holds this thread as a long computation does, but leaves the core to other tests. */
export const block = (millis) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);
