import type { StoredForm } from "../../handlers/feature.js";
import type { KeyedInput } from "../../handlers/inputs.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { JobId, Millis, ObjectId } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import type { Original, ReplyTo } from "../../protocol/submissions.js";
import { pack, unpack } from "../../protocol/wire/wire.js";
import { pin } from "../../state/claims.js";
import type { KeyUse } from "../../state/keys.js";
import { idsOf } from "../../state/lists.js";
import { needObjects } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";
import { need } from "../../state/table.js";
import { accountArchive, type Archive, type Recall } from "./archives.js";
import {
  objectsOfAnswer,
  objectsOfTicket,
  type Answer,
  type AnswerBody,
  type KeptName,
  type SubmissionTables,
  type Ticket,
} from "./state.js";
import { indexTicket, newTicket } from "./tickets.js";

export type StoredTicket = [
  job: JobId,
  fingerprint: string,
  result: ObjectId,
  exported: ObjectId[],
  ttl: Millis,
  due: Millis | null,
  waiting: readonly ReplyTo[],
  use?: KeyUse | null,
  run?: number,
  keyOwners?: Ticket["keyOwners"],
  isBrief?: boolean,
  user?: string | null,
];

export const storedTicket: StoredForm<SubmissionTables, Ticket, StoredTicket> = {
  store: (row) => [
    row.job,
    row.fingerprint,
    row.result.id,
    idsOf(row.exported),
    row.ttl,
    row.due,
    row.waiting,
    row.use,
    row.run,
    row.keyOwners,
    row.isBrief === true,
    row.user ?? null,
  ],
  load(tables, id, [job, fingerprint, resultId, exportIds, ttl, due, waiting, ...optional]) {
    const [use = null, run = 1, keyOwners = [], isBrief = false, user] = optional;
    const [result, ...exported] = needObjects(tables, [resultId, ...exportIds]) as [ObjectRecord];
    const key = { fingerprint, use, run, keyOwners, isBrief, user: user ?? undefined };
    indexTicket(tables, tables.tickets.restore(newTicket({ id, job, ...key, result, exported, ttl, due, waiting })));
  },
  pins: objectsOfTicket,
};

export type StoredArchive = [blob: Blob, hashes: Uint8Array, blobs: readonly string[], due: Millis];

export const storedArchive: StoredForm<SubmissionTables, Archive, StoredArchive> = {
  store: (row) => [row.blob, row.hashes, row.blobs, row.due],
  load: (tables, id, [blob, hashes, blobs, due]) =>
    accountArchive(tables, tables.archives.restore({ kind: "archive", id, blob, hashes, blobs, due }), 1),
};

export const storedRecall: StoredForm<SubmissionTables, Recall, [ticket: string, packedInput: Uint8Array]> = {
  store: (row) => [row.ticket, pack(row.input)],
  load: (tables, id, [ticket, input]) =>
    void tables.recalls.restore({ id, ticket, input: unpack(input) as KeyedInput }),
};

type StoredAnswer = [
  key: string,
  to: ReplyTo | null,
  objects: ObjectId[],
  error: ErrorRecord | null,
  original: Original | null,
  expires: Millis,
  brief?: string | null,
];

export const storedAnswer: StoredForm<SubmissionTables, Answer, StoredAnswer> = {
  store: (row) =>
    "objects" in row
      ? [row.key, row.to, idsOf(row.objects), null, null, row.expires, row.brief ?? null]
      : [
          row.key,
          "to" in row ? row.to : null,
          [],
          row.error,
          "original" in row ? row.original : null,
          row.expires,
          null,
        ],
  load(tables, id, [key, to, objects, error, original, expires, brief]) {
    const body: AnswerBody = !error
      ? { to: to as ReplyTo, objects: needObjects(tables, objects), brief: brief ?? undefined }
      : to
        ? { to, error }
        : { original: original as Original, error };
    pin(objectsOfAnswer(tables.answers.restore({ id, key, expires, ...body })), 1);
  },
  pins: objectsOfAnswer,
};

export type StoredName = [object: ObjectId, user?: string | null];

export const storedName: StoredForm<SubmissionTables, KeptName, StoredName> = {
  store: (row) => [row.object.id, row.user],
  load(tables, id, [object, user = null]) {
    tables.names.restore({ id, user, object: need(tables.objects, object, "object") }).object.pins++;
  },
  pins: ({ object }) => [object],
};
