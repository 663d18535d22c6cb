export const [HOME, CLEAR_LINE, CLEAR_BELOW] = ["\x1b[H", "\x1b[K", "\x1b[J"];
/** Long lines are cut off by the terminal, which knows how wide each character is. */
export const [NO_WRAP, WRAP] = ["\x1b[?7l", "\x1b[?7h"];

export function canRedraw({ isTTY }: NodeJS.WriteStream): boolean {
  return isTTY && process.env.TERM !== "dumb";
}
