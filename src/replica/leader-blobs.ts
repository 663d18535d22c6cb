import { randomUUID } from "node:crypto";
import { uploadFolder } from "../protocol/ids.js";
import type { Blob } from "../protocol/messages.js";
import { ingressUploader } from "../protocol/submissions.js";
import type { Tables } from "../state/tables.js";
import { type Blobs, describeBytes } from "../support/blobs.js";

/** Uploads a blob of the leader's own. Its key says when, so that it is swept if no row comes to name it. */
export async function putLeaderBlob({ setup, now }: Tables, blobs: Blobs, bytes: Uint8Array): Promise<Blob> {
  const folder = uploadFolder(ingressUploader(setup.partition, now), setup.generation);
  const blob = describeBytes(setup.blobPrefix + folder + randomUUID(), bytes);
  await blobs.put(blob, bytes);
  return blob;
}
