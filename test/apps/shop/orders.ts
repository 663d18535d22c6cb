import { get, receive, sleep, step, task, workflow } from "heddle";
import { sendMail } from "./mailer.js";

export const mail = task("mail", (to, text) => sendMail(to, text));

export const order = workflow("order", async (to) => {
  await get(mail.remote(to, "thanks"));
  await sleep("3d");
  await step("remind", () => sendMail(to, "reminder"));
  return receive("review", { timeout: "7d" }).catch(() => "none");
});
