import { userInfo } from "node:os";
import { expect, test } from "vitest";
import { serve } from "../http/support.js";
import { drive, startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { where } from "./tasks.js";

test("the API gives the demand, and takes a bounded minimum", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const url = await serve(cluster);
  const call = async (method, path, body) => {
    const json = body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
    const response = await fetch(`${url}/api/demand${path}`, { method, ...json });
    return { status: response.status, ...(await response.json()) };
  };
  await drive(cluster);
  for (let count = 0; count < 3; count++) where.options({ cpu: 2 }).remote("");
  await until(async () => (await call("GET", "")).unmet.cpu === 6);

  const shapes = [{ count: 4, cpu: 2, memory: "1Ki", executor: "python" }];
  expect(await call("PUT", "/minimum", { shapes })).toMatchObject({ status: 200 });
  expect(await call("GET", "?resource=tpu")).toMatchObject({
    wanted: { cpu: 8, memory: 4096, gpu: 0, tpu: 0 },
    shapes: [{ resources: { cpu: 2 }, count: 3 }],
    minimum: [{ user: userInfo().username, count: 4, labels: { ":executor/python": "" } }],
  });
  for (const [body, status, message] of [
    [{ shapes: [{ count: 1e9 }] }, 400, "shapes[0].count"],
    [{ shapes: Array(101).fill({ count: 1 }) }, 400, "shapes"],
    [{ shapes: [{ count: 1, memory: "lots" }] }, 400, "shapes[0].memory must be"],
    [{ shapes, user: "ann" }, 400, "user"],
    [{ shapes, partition: "none" }, 404, "no partition"],
  ])
    expect(await call("PUT", "/minimum", body)).toMatchObject({
      status,
      error: { message: expect.stringContaining(message) },
    });
  await call("DELETE", "/minimum");
  expect(await call("GET", "")).toMatchObject({ wanted: { cpu: 6 }, minimum: [] });
});
