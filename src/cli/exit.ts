/** Ends the process even if a library has left a socket open, but not before standard output is written. */
export function exit(code: number): void {
  process.stdout.write("", () => process.exit(code));
}
