import type { DeadLetters } from "../../store/dead-letters.js";
import type { Replication } from "../../store/durability.js";
import type { S3Blobs } from "../../store/s3/blobs.js";
import type { Log } from "../../support/log.js";
import type { AnswerPublisher } from "./answer-publisher.js";

/** What a replica needs to take producers' messages and to answer them. */
export interface ProducerServices {
  answerPublisher: AnswerPublisher;
  replication: Replication;
  deadLetters: DeadLetters;
  blobs: S3Blobs;
  log: Log;
}
