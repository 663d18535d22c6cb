// A deployment in a scenario, and what replicas do for its producers.
import { ArchivePicker } from "../../../src/features/submissions/archiving.js";
import { ingressUploader } from "../../../src/protocol/submissions.js";
import { parseMessage } from "../../../src/protocol/producers/producer.js";
import { packRow, unpackRow } from "../../../src/protocol/wire/wire.js";
import { submissionOf } from "../../../src/replica/producers/submission.js";
import { archiveOf } from "../../../src/features/submissions/archives.js";
import { CODE } from "./callers.js";
import { scenario } from "./scenario.js";
import { ask } from "./handles.js";

export function deployed(policy = {}) {
  const sim = scenario(policy);
  ask(sim.driver, { op: "deploy", name: "d", hash: CODE, tasks: [["f", {}]], keep: 1 });
  const bucket = new Map();
  return {
    sim,
    bucket,
    running: () => [...sim.nodes.a.attempts.keys()],
    /** `id` is its key, or else what its broker knows it by. */
    produce(id, fields = { key: id }, user = undefined) {
      const replyTo = { broker: "amqp", queue: "q", correlationId: null };
      const original = { broker: "amqp", body: Buffer.from("{}"), messageId: null, replyTo, user };
      const message = parseMessage({ deployment: "d", ...(!fields.tasks && { task: "f" }), ...fields });
      sim.deliver({ kind: "produced", submissions: [submissionOf(message, id, message.steps, original)] });
    },
    /** Gives each answer's text, or its error. */
    deliverAnswers() {
      const answers = [...sim.tables.answers.values()];
      const told = answers
        .filter(({ to }) => to)
        .map(({ error, objects }) => error ?? objects[0].state.bytes?.toString());
      sim.find({ kind: "answered", ids: answers.map(({ id }) => id) });
      return told;
    },
    /** Writes an archive, and gives what reports it. */
    upload() {
      sim.find({ kind: "memory", used: 30e6, limit: 100e6 });
      const entries = new ArchivePicker(sim.tables).pick() ?? [];
      const { blobPrefix, partition } = sim.tables.setup;
      const blob = { key: `${blobPrefix}${ingressUploader(partition, sim.now)}/${bucket.size}`, size: 1, crc32: 0 };
      bucket.set(blob.key, packRow(entries));
      return () => sim.find({ kind: "archived", blob, entries });
    },
    recall(found = (entries, ticket) => entries.find(({ id }) => id === ticket)) {
      const outcomes = [...sim.tables.recalls.values()].map(({ ticket }) => {
        const archive = archiveOf(sim.tables, ticket);
        return { ticket, archive: archive.id, found: found(unpackRow(bucket.get(archive.blob.key)), ticket) };
      });
      sim.find({ kind: "recalled", outcomes });
    },
  };
}
