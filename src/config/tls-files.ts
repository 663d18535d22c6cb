// The paths of TLS files travel in the query of a service's URL, under RabbitMQ's names for them, so that whatever has
// the URL can connect: another thread too.

export interface TlsFiles {
  caFile?: string | undefined;
  certFile?: string | undefined;
  keyFile?: string | undefined;
}

const PARAMETERS = { caFile: "cacertfile", certFile: "certfile", keyFile: "keyfile" } as const;
export const TLS_PARAMETERS: string[] = Object.values(PARAMETERS);
const FILES = Object.keys(PARAMETERS) as (keyof TlsFiles)[];

export function usesTls(url: string): boolean {
  return /^(rediss|amqps|https)[:+]/i.test(url);
}

function queryOf(url: string): URLSearchParams {
  return new URLSearchParams(/\?([^#]*)/.exec(url)?.[1]);
}

export function tlsFilesOf(url: string): TlsFiles {
  const query = queryOf(url);
  return Object.fromEntries(FILES.map((file) => [file, query.get(PARAMETERS[file]) ?? undefined]));
}

/** What the URL already names stays. */
export function withTlsFiles(url: string, files: TlsFiles): string {
  const query = queryOf(url);
  const added = FILES.filter((file) => files[file] && !query.has(PARAMETERS[file]));
  if (!usesTls(url) || added.length === 0) return url;
  for (const file of added) query.set(PARAMETERS[file], files[file] as string);
  return `${url.split(/[?#]/, 1)[0]}?${query}`;
}
