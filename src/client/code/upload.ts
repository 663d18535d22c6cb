// Gives a cluster what it lacks of a version.
import { join } from "node:path";
import type { Blob, DriverMessage } from "../../protocol/messages.js";
import { deferred, type Deferred } from "../../support/time.js";
import type { DriverBlobs } from "../driver/driver-blobs.js";
import type { Layer, Manifest, Version } from "./manifest.js";

export class CodeUploads {
  private readonly questions: Deferred<Blob | null>[] = [];
  private uploaded = 0;
  private failure: Error | undefined;

  /** `say` must send ahead of the calls that wait for the code. */
  constructor(
    private readonly blobs: DriverBlobs,
    private readonly say: (message: DriverMessage) => void,
  ) {}

  /** From then on the job holds it. A version without layers is not worth asking about. */
  async upload({ hash, manifest, layers }: Version): Promise<void> {
    if (manifest.layout && (await this.find(hash))) return;
    const stored = await Promise.all(layers.map((layer) => this.store(layer)));
    const whole: Manifest = { ...manifest, layers: stored };
    const blob = await this.blobs.put(`code-${++this.uploaded}.json`, Buffer.from(JSON.stringify(whole)));
    this.say({ type: "code", hash, blob, layers: layers.map((layer) => layer.hash), reaches: manifest.reaches });
  }

  /** The core answers in the order of the questions. */
  answer(blob: Blob | null): void {
    this.questions.shift()?.resolve(blob);
  }

  fail(error: Error): void {
    this.failure ??= error;
    for (const question of this.questions.splice(0)) question.reject(error);
  }

  private async find(hash: string): Promise<Blob | null> {
    if (this.failure) throw this.failure;
    const question = deferred<Blob | null>();
    this.questions.push(question);
    this.say({ type: "findCode", hash });
    return question.promise;
  }

  private async store({ kind, hash, pack }: Layer): Promise<Manifest["layers"][number]> {
    const known = await this.find(hash);
    if (known) return [kind, known];
    const name = `code-${++this.uploaded}.tgz`;
    const folder = this.blobs.scratch();
    const path = join(folder, name);
    try {
      await pack(path);
      const file = { form: "file", name, isExecutable: false } as const;
      this.say({ type: "code", hash, blob: await this.blobs.putFile(name, path, file) });
    } finally {
      this.blobs.dropScratch(folder);
    }
    // Another driver may have stored the same layer first.
    const stored = await this.find(hash);
    if (!stored) throw new Error(`The cluster has not taken the upload ${name}.`);
    return [kind, stored];
  }
}
