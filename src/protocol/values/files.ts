// Files and folders as values. Their bytes are stored as they are, so that they can be streamed.
import { expect } from "../checks.js";

/** A file on this machine, as a task or `get` receives it. It is the reader's own copy. */
export interface LocalFile {
  /** Where it is, until the attempt or the job that received it ends. */
  path: string;
  /** In bytes. */
  size: number;
}

/** A folder on this machine. Its size is that of all its files. */
export type LocalFolder = LocalFile;

/** A `directory` is a tar archive. `bytes` are read as a Buffer. */
export const FILE_FORMS = ["file", "directory", "bytes"] as const;

export interface FileInfo {
  form: (typeof FILE_FORMS)[number];
  /** What a reader's copy is called, since many programs go by the extension. */
  name: string;
  isExecutable: boolean;
}

export const LONGEST_FILE_NAME = 255;

/** V8's bytes begin with 0xff. After the tag come the form, the run bit, the name's length, the name and the content. */
const TAG = 0x46;
const HEAD = 4;
export const LONGEST_FILE_HEAD = HEAD + LONGEST_FILE_NAME;

export function packSmallFile({ form, name, isExecutable }: FileInfo, content: Uint8Array): Uint8Array {
  const named = Buffer.from(name);
  return Buffer.concat([Buffer.of(TAG, FILE_FORMS.indexOf(form), Number(isExecutable), named.length), named, content]);
}

/** Undefined if the bytes are any other value's. */
export function unpackSmallFile(bytes: Uint8Array): { file: FileInfo; content: Buffer } | undefined {
  if (bytes[0] !== TAG) return undefined;
  const all = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const end = HEAD + all.readUInt8(3);
  const form = FILE_FORMS[all.readUInt8(1)] ?? "file";
  return {
    file: { form, name: all.toString("utf8", HEAD, end), isExecutable: all[2] === 1 },
    content: all.subarray(end),
  };
}

/** A user's file that an embedded cluster reads where it is. */
export interface InPlace {
  path: string;
  /** It must still have this when it is read. */
  stamp: string;
  /** What `heddle:digest` would find, if the driver knows that from an earlier run. */
  digest?: string | undefined;
}

const IN_PLACE_TAG = 0x4c;

export function packInPlace(file: FileInfo, place: InPlace): Uint8Array {
  return Buffer.concat([Buffer.of(IN_PLACE_TAG), Buffer.from(JSON.stringify([file, place]))]);
}

export function isInPlace(bytes: Uint8Array): boolean {
  return bytes[0] === IN_PLACE_TAG && bytes[1] === "[".charCodeAt(0);
}

export function unpackInPlace(bytes: Uint8Array): [FileInfo, InPlace] {
  return JSON.parse(Buffer.from(bytes.subarray(1)).toString()) as [FileInfo, InPlace];
}

/** A name that any file system takes, and that leads nowhere else. A long one keeps its end. */
export function safeFileName(name: string): string {
  const chars = [...name.replace(/[/\0]/g, "_")].slice(-LONGEST_FILE_NAME);
  while (Buffer.byteLength(chars.join("")) > LONGEST_FILE_NAME) chars.shift();
  return chars.join("").replace(/^\.{0,2}$/, "file");
}

/** The steps of a path that stays below where it starts, or undefined if it might not. */
export function stepsOf(path: string): string[] | undefined {
  const steps = path.split("/").filter((step) => step !== "" && step !== ".");
  return path.startsWith("/") || path.includes("\0") || steps.includes("..") ? undefined : steps;
}

/** A user's path inside a folder, without its needless parts. */
export function parseInnerPath(path: unknown, what: string): string {
  const steps = typeof path === "string" && path.length <= 4096 ? stepsOf(path) : undefined;
  expect(path, !!steps?.length, what, `a path inside the folder, with no ".." and no leading "/"`);
  return (steps as string[]).join("/");
}

export function isS3(path: string): boolean {
  return /^s3:\/\//i.test(path);
}

export function parseS3(url: string, what: string, mayBeBucket = false): [bucket: string, key: string] {
  const [, bucket, key = ""] = /^s3:\/\/([^/]+)(?:\/(.*))?$/is.exec(url) ?? [];
  const isValid = !!bucket && Buffer.byteLength(key) <= 1024 && (mayBeBucket || /[^/]$/.test(key));
  expect(url, isValid, what, `an address such as "s3://bucket/${mayBeBucket ? "prefix/" : "key"}"`);
  return [bucket as string, key];
}
