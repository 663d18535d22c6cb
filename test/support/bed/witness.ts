// A server that stands for a database. It says who comes and goes, so that limits are checked outside heddle.
const PORT = 7000;

const SERVER = `require("node:net").createServer((socket) => {
  socket.on("error", () => {}).once("data", (line) => {
    const visit = JSON.parse(line);
    const tell = (change) => console.log(JSON.stringify({ ...visit, change, at: performance.now() }));
    tell(1);
    socket.on("close", () => tell(-1));
  });
}).listen(${PORT}, process.argv[1], () => console.error("listening"));`;

/** It may read a new connection just before the end of one that had closed first. */
const BLUR = 150;

export async function startWitness(cluster, host) {
  const { ipv4 } = cluster.hosts[host];
  const server = cluster.node(host, ["-e", SERVER, ipv4]);
  await server.printed("listening");
  const eventsAt = (name) =>
    server.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((event) => event.name === name);
  return {
    /** For `visit`. */
    address: { host: ipv4, port: PORT },
    arrivals: (name) => eventsAt(name).filter(({ change }) => change > 0),
    departures: (name) => eventsAt(name).filter(({ change }) => change < 0),
    /** The most visits to that name that it has had at once. */
    peak(name) {
      const events = eventsAt(name).map((event) => ({ ...event, at: event.at + (event.change > 0 ? BLUR : 0) }));
      let [present, peak] = [0, 0];
      for (const { change } of events.sort((a, b) => a.at - b.at)) peak = Math.max(peak, (present += change));
      return peak;
    },
  };
}
