import { Readable } from "node:stream";
import { deferred } from "../../support/time.js";

/**
 * A request's body whose pieces may all be one buffer: it takes the next only when the socket has had the last.
 * A plain stream reads ahead, so each piece would need fresh memory.
 */
export class PacedBody extends Readable {
  constructor(private readonly pieces: AsyncIterable<Uint8Array>) {
    super();
  }

  /** The SDK's only use of a body that is a stream. It does not hash one on this thread either. */
  override pipe<Request extends NodeJS.WritableStream>(request: Request): Request {
    this.writeTo(request).catch((error: Error) => this.destroy(error));
    return request;
  }

  private async writeTo(request: NodeJS.WritableStream): Promise<void> {
    let written = deferred<unknown>();
    // A request that is ended early never calls back. Its own error says why.
    this.once("close", () => written.resolve(true));
    for await (const piece of this.pieces) {
      if (this.destroyed) return;
      written = deferred();
      request.write(piece, written.resolve);
      if (await written.promise) return;
    }
    request.end();
  }
}
