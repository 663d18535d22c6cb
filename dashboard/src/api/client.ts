const TOKEN = "heddle-token";
const TIMEOUT_MS = 15_000;

export type Query = Record<string, string | number | null | undefined>;

/** `status` is 0 if no answer came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const hasToken = (): boolean => sessionStorage.getItem(TOKEN) !== null;

export function setToken(token: string | null): void {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
}

/** A path with its parts escaped. Empty parameters are left out. */
export function pathOf(parts: string[], query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []));
  return `/${parts.map(encodeURIComponent).join("/")}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

export async function request<Answer>(path: string, method = "GET", body?: object): Promise<Answer> {
  const token = sessionStorage.getItem(TOKEN);
  const headers = {
    ...(token !== null && { authorization: `Bearer ${token}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const init = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const [response, text] = await fetch(`/api${path}`, init)
    .then(async (answer) => [answer, await answer.text()] as const)
    .catch(() => Promise.reject(new ApiError(0, "The replica does not answer.")));
  let answer: { error?: { message?: string } } | null;
  try {
    answer = JSON.parse(text || "null") as typeof answer;
  } catch {
    // A proxy's page, most likely.
    throw new ApiError(0, `The answer (HTTP ${response.status}) is not a replica's.`);
  }
  if (!response.ok) throw new ApiError(response.status, answer?.error?.message ?? `HTTP ${response.status}`);
  return answer as Answer;
}

/** Each page of a list, from its first to its last. */
export async function allPages<Row>(
  read: (cursor: string | null) => Promise<{ rows: Row[]; next: string | null }>,
): Promise<Row[]> {
  const rows: Row[] = [];
  let cursor: string | null = null;
  do {
    const page = await read(cursor);
    rows.push(...page.rows);
    cursor = page.next;
  } while (cursor !== null);
  return rows;
}
