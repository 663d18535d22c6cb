// What a driver tells the core about its job.
import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { basename } from "node:path";
import { checkKeys, expect, parsePriority, parseText } from "../../protocol/checks.js";
import { DEFAULT_QUEUE, parseQueue } from "../../protocol/submissions.js";
import type { Gang, JobProfile } from "../../protocol/messages.js";
import type { Resources } from "../../protocol/options.js";
import { parseDemand, parseLabels } from "../../protocol/resources.js";
import { MAX_BUNDLES } from "../../protocol/requests.js";
import { type Duration, parseCount, parseDuration, type Size } from "../../protocol/units.js";

const GANG_TIMEOUT = "15m";

/** The option `gang` of `main` and `connect`. */
export interface GangOptions {
  /** How many placeholders are reserved, all together, before any task of the job runs. */
  members: number;
  /** Of each placeholder, such as `{ cpu: 2, gpu: 1 }`. Default: one CPU. */
  resources?: Resources | Record<string, Size>;
  /** How long it waits for them, and keeps those that no task has replaced. Default 15 minutes. */
  timeout?: Duration;
  /** After the timeout, a `"hard"` one fails and a `"soft"` one goes on as an ordinary job. Default `"soft"`. */
  style?: Gang["style"];
}

export interface JobOptions {
  /** The job's name. Default: the program's file name. */
  name?: string;
  /** The tenant queue that it asks for. Without a tenant file, it only scopes keys and names. Default `"root.default"`. */
  queue?: string;
  /** For the tenant file's rules, ACLs and limits. Default: that of `HEDDLE_TOKEN`, or else whoever runs the program. */
  user?: string;
  /** The user's groups. Default: one with the user's name, or the machine's if the tenant file resolves groups by `os`. */
  groups?: readonly string[];
  /** Shown with the job in `status`, and read by `tag` rules. */
  tags?: Record<string, string>;
  /** A job with a higher one gets room first. Default 0. */
  priority?: number;
  /** Room that is reserved, all or none, before any task of the job runs. */
  gang?: GangOptions;
}

export const JOB_OPTIONS = ["name", "queue", "user", "groups", "tags", "priority", "gang"];

/** A container's user may have no name, and its machine no list of groups. */
function thisUser(): Pick<JobProfile, "user" | "osGroups"> {
  let user = `uid-${process.getuid?.()}`;
  try {
    user = userInfo().username;
    const ids = new Set(process.getgroups?.().map(String));
    const rows = readFileSync("/etc/group", "utf8")
      .split("\n")
      .map((line) => line.split(":"));
    return { user, osGroups: rows.flatMap(([name, , id = ""]) => (name && ids.has(id) ? name : [])).slice(0, 256) };
  } catch {
    return { user };
  }
}

function parseGang(gang: GangOptions, call: string): Gang {
  checkKeys(gang, ["members", "resources", "timeout", "style"], `the gang of ${call}`);
  const of = (option: string): string => `The option "gang.${option}" of ${call}`;
  const { resources: given = { cpu: 1 }, timeout = GANG_TIMEOUT, style = "soft" } = gang;
  const members = parseCount(gang.members, of("members"), 1);
  const {
    cpu = 0,
    memory,
    resources,
    ...custom
  } = expect<Resources>(given, typeof given === "object" && given !== null, of("resources"), "an object");
  const demand = parseDemand({ cpu, memory, resources: { ...resources, ...custom } }, (option) =>
    of(`resources.${option}`),
  );
  return {
    members: expect(members, members <= MAX_BUNDLES, of("members"), `at most ${MAX_BUNDLES}`),
    demand: expect(demand.length > 0 ? demand : given, demand.length > 0, of("resources"), "some resource"),
    timeout: parseDuration(timeout, of("timeout")),
    style: expect(style, style === "hard" || style === "soft", of("style"), `"hard" or "soft"`),
  };
}

export function parseProfile(options: JobOptions, call: string): JobProfile {
  const of = (option: string): string => `The option "${option}" of ${call}`;
  const {
    name = basename(process.argv[1] ?? "") || "node",
    queue,
    user,
    groups,
    tags = {},
    priority = 0,
    gang,
  } = options;
  expect(
    groups,
    groups === undefined || (Array.isArray(groups) && groups.length <= 256),
    of("groups"),
    "a list of up to 256 names",
  );
  return {
    role: "driver",
    name: parseText(name, of("name")),
    queue: parseQueue(queue ?? DEFAULT_QUEUE, of("queue")),
    asked: queue ?? null,
    ...(user === undefined ? thisUser() : { user: parseText(user, of("user")) }),
    groups: groups?.map((group) => parseText(group, `A name in ${of("groups").replace("The", "the")}`)),
    tags: parseLabels(tags, of("tags")),
    priority: parsePriority(priority, of("priority")),
    gang: gang === undefined ? undefined : parseGang(gang, call),
  };
}
