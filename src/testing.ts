// The entry of "heddle/testing".
import { allowRedeclaring } from "./client/modules.js";
import { deferToOriginal } from "./client/single-copy.js";
import type { TestCluster, TestClusterOptions } from "./cluster/testing/test-cluster.js";

export type { FailOptions, TestCluster, TestClusterOptions } from "./cluster/testing/test-cluster.js";

if (typeof module === "object") deferToOriginal(module, import.meta.url);
allowRedeclaring();

/**
 * Starts a cluster whose tasks, actors and workflows run in this process, so that mocks, coverage and breakpoints reach
 * them. Values are still serialized.
 */
export async function testCluster(options: TestClusterOptions = {}): Promise<TestCluster> {
  return (await import("./cluster/testing/test-cluster.js")).startTestCluster(options);
}
