import { connect, type ConnectOptions } from "heddle";
import type { Settings } from "../src/config/settings.js";

/** Makes this process a driver of the benchmark's own cluster. */
export async function connectTo({ redisUrl, cluster, s3 }: Settings, options: ConnectOptions = {}): Promise<void> {
  const services = { redisUrl, cluster, s3Endpoint: s3.endpoint, s3Bucket: s3.bucket, s3Credentials: s3.credentials };
  await connect({ ...services, ...options });
}
