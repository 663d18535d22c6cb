import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * An HTTP proxy on loopback that makes MinIO behave like another server. `intercept` is given each request, and may
 * change its `body`, or answer it with `[status, code, headers]`.
 */
export async function frontOf(endpoint, intercept) {
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const seen = { method, url, headers, body: await buffer(request) };
    const [status, code, more] = intercept(seen) || [];
    if (status)
      return void response.writeHead(status, more).end(`<Error><Code>${code}</Code><Message>${code}</Message></Error>`);
    forward(endpoint, { method, path: url, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    )
      .on("error", () => response.destroy())
      .end(seen.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
