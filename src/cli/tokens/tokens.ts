import type { Role } from "../../protocol/access.js";
import { UsageError } from "../../protocol/errors.js";
import { type Kind, NAMES } from "../../config/tenant-file/people.js";
import { clip, show } from "../../protocol/units.js";
import { Tokens } from "../../store/tokens.js";
import { formatTime } from "../../protocol/format.js";
import { printOutcome } from "../output.js";
import { type Session, withSession } from "../../cluster/admin/session.js";
import { formatTable } from "../table.js";

const LONGEST_NAME = 200;
const MOST_GROUPS = 256;

function withTokens(use: (tokens: Tokens, session: Session) => Promise<void>): Promise<void> {
  return withSession((session) => use(new Tokens(session.redis, session.cluster), session));
}

/** No ACL could name any other. */
function parsePerson(name: string, kind: Kind): string {
  const { pattern, rule } = NAMES[kind];
  if (pattern.test(name) && name.length <= LONGEST_NAME) return name;
  throw new UsageError(`--${kind} must be ${rule}, up to ${LONGEST_NAME} in all, not ${show(clip(name, 80))}.`);
}

export function create(flags: { user: string; group?: string[]; role: Role; json?: boolean }): Promise<void> {
  const user = parsePerson(flags.user, "user");
  const groups = flags.group?.map((group) => parsePerson(group, "group")) ?? [user];
  if (groups.length > MOST_GROUPS) throw new UsageError(`A token has at most ${MOST_GROUPS} groups: give fewer.`);
  return withTokens(async (tokens, { replicated }) => {
    const isFirst = !(await tokens.haveExisted());
    const made = await tokens.create({ user, groups, role: flags.role });
    await replicated();
    printOutcome(flags.json, made, () => made.token);
    if (!flags.json) console.error(`Token ${made.id} is not shown again: keep it, for example in HEDDLE_TOKEN.`);
    if (isFirst) console.error("It is the first, so from now on every HTTP caller needs a token.");
  });
}

export function list({ json }: { json?: boolean }): Promise<void> {
  return withTokens(async (tokens) => {
    const all = await tokens.list();
    const rows = all.map(({ id, user, groups, role, createdAt }) => [
      id,
      user,
      groups.join(),
      role,
      formatTime(createdAt),
    ]);
    const header = ["ID", "USER", "GROUPS", "ROLE", "CREATED"];
    printOutcome(json, all, () => formatTable(header, rows, "No tokens."));
  });
}

export function revoke(id: string): Promise<void> {
  return withTokens(async (tokens, { replicated }) => {
    // The argument is not shown: it may be the token itself.
    if (!(await tokens.revoke(id))) throw new UsageError(`No token has that id: see "heddle token list".`);
    await replicated();
    console.log(`Token ${id} is revoked.`);
    if ((await tokens.count()) === 0)
      console.error(`It was the last, so HTTP refuses everyone until "heddle token create" makes another.`);
  });
}
