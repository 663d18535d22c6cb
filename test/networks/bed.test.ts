import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { Network } from "../support/bed/network.js";
import { isGone } from "../support/processes.js";
import { eventually, outlast } from "../support/waiting.js";
import { test } from "./support.js";

const ip = (...args) => execFileSync("ip", args, { encoding: "utf8" });
const LISTEN = `require("dgram").createSocket("udp6").on("message", (text) => console.log(String(text)))
  .bind(7000, () => console.error("listening"))`;
const SEND = `const [host, ...texts] = process.argv.slice(1), socket = require("dgram").createSocket(host.includes(":") ? "udp6" : "udp4");
  Promise.all(texts.map((text) => new Promise((sent) => socket.send(text, 7000, host, sent)))).then(() => socket.close())`;

async function make() {
  const network = await Network.make(["a", "b", "c"]);
  onTestFinished(() => network.remove());
  const { b } = network.hosts;
  const listener = b.start(process.execPath, ["-e", LISTEN]);
  await listener.printed("listening");
  const send = (from, family, ...texts) => from.start(process.execPath, ["-e", SEND, b[family], ...texts]).ended;
  return { network, ...network.hosts, listener, send, heard: () => listener.stdout.split("\n").slice(0, -1) };
}

test("a cut drops the packets of one pair of hosts, on IPv4 and IPv6, until it is mended", async () => {
  const { network, a, b, c, send, heard } = await make();
  for (const family of ["ipv4", "ipv6"]) {
    const mend = network.cut(a, [b]);
    await send(a, family, "lost");
    await send(c, family, `other ${family}`);
    mend();
    await send(a, family, `mended ${family}`);
  }
  await eventually(() => heard().sort()).toEqual(["mended ipv4", "mended ipv6", "other ipv4", "other ipv6"]);
});

test("delayed packets arrive late, and none is lost", async () => {
  const { network, a, b, send, heard } = await make();
  const texts = Array.from({ length: 100 }, (_, number) => `${number}`);
  await send(a, "ipv4", "first");
  const mend = network.delay(b, 1000);
  await send(a, "ipv4", ...texts);
  await outlast(300);
  expect(heard().length).toBeLessThan(50);
  mend();
  await eventually(heard).toEqual(["first", ...texts]);
});

test("every link ends inside the bed, and nothing of it is left", async () => {
  const { network, listener } = await make();
  const [router, ...hosts] = network.namespaces;
  const peersOf = (namespace) => ip("-n", namespace, "link", "show", "up").match(/(?<=link-netns )\S+|link-netnsid/g);
  expect(peersOf(router)).toEqual(hosts);
  for (const host of hosts) expect(peersOf(host)).toEqual([router]);
  for (const family of ["-4", "-6"]) expect(ip(family, "-n", router, "route", "show", "default")).toBe("");

  await network.remove();
  await eventually(() => isGone(listener.pid)).toBe(true);
  expect(network.namespaces.filter((name) => ip("netns", "list").includes(name))).toEqual([]);
  expect(existsSync(network.dir)).toBe(false);
});
