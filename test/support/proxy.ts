import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP proxy on loopback in front of a service, whose connections can be cut or held up. */
export class TcpProxy {
  url;
  /** What clients have sent since `hold`, and the service has not seen. */
  heldBytes = 0;
  private readonly sockets = new Set();
  private readonly server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => this.accept(client));
  private held = null;
  private capacity = Infinity;
  private cuts = 0;

  private constructor(private readonly target) {}

  static async open(url) {
    const proxy = new TcpProxy(new URL(url));
    await once(proxy.server.listen(0, "127.0.0.1"), "listening");
    proxy.url = Object.assign(new URL(url), { host: `127.0.0.1:${proxy.server.address().port}` }).href;
    return proxy;
  }

  /** Drops every connection, and each new one until the function that it gives is called. */
  cut() {
    this.cuts++;
    for (const socket of this.sockets) socket.destroy();
    return () => void this.cuts--;
  }

  /**
   * Keeps what clients send, like a slow network, and reads no more past `capacity`. The function that it gives
   * delivers it all, and waits for the service's answer.
   */
  hold(capacity = Infinity) {
    this.capacity = capacity;
    this.held = [];
    this.heldBytes = 0;
    return async () => {
      const { held } = this;
      this.held = null;
      const answers = [...new Set(held.map(([service]) => service))].map(
        (service) => service.closed || new Promise((resolve) => service.once("data", resolve).once("close", resolve)),
      );
      for (const [, deliver] of held) deliver();
      await Promise.all(answers);
    };
  }

  close() {
    this.cut();
    this.server.close();
  }

  private accept(client) {
    if (this.cuts > 0) return void client.destroy();
    const service = connect({ host: this.target.hostname, port: Number(this.target.port), noDelay: true });
    const inTurn = (deliver) => (this.held ? this.held.push([service, deliver]) : deliver());
    for (const socket of [client, service]) {
      this.sockets.add(socket);
      socket.on("error", () => {}).on("close", () => this.sockets.delete(socket));
    }
    client.on("data", (chunk) => {
      if (this.held) this.heldBytes += chunk.length;
      if (this.held && this.heldBytes >= this.capacity) client.pause();
      inTurn(() => (client.resume(), service.write(chunk)));
    });
    client.on("end", () => client.end());
    client.on("close", () => {
      // What was sent before the close is still on its way, so the service gets the time to act on it.
      if (this.held) inTurn(() => setTimeout(() => service.end(), 500).unref());
      else service.end();
    });
    service.on("data", (chunk) => client.write(chunk)).on("close", () => client.end());
  }
}
