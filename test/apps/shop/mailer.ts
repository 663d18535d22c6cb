export function sendMail(to) {
  throw new Error(`A real mail went to ${to}.`);
}
