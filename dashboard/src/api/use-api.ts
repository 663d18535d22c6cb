import { QueryClient, useQuery } from "@tanstack/react-query";
import { useRef, useState } from "react";
import type { Status } from "../../../src/protocol/status";
import { request } from "./client";
import type { ApiError } from "./client";

/** Milliseconds between polls. There are none in a hidden tab. */
export const PACE = { live: 1000, usual: 3000, slow: 5000, rare: 30_000 };
/** A costly answer, such as a search of a million tasks, is followed by a rest this many times as long. */
const REST = 25;

// The browser's idea of being offline says nothing about a replica on loopback.
export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always", gcTime: 60_000 } },
});

/** After a failure, `data` is the last that was known. */
export interface Polled<Data> {
  data: Data | undefined;
  error: ApiError | undefined;
  at: number;
}

interface Polling<Data> {
  every?: number | ((data: Data) => number);
  /** It is asked again only when this has changed. */
  stamp?: string | undefined;
  /** For what costs the same however long it takes. */
  isCheap?: boolean;
}

export function useApi<Data>(path: string, { every = PACE.usual, stamp, isCheap }: Polling<Data> = {}): Polled<Data> {
  const last = useRef({ took: 0, stamp });
  const isCurrent = (): boolean => stamp !== undefined && stamp === last.current.stamp;
  const { data, error, dataUpdatedAt } = useQuery<Data, ApiError>({
    queryKey: [path],
    async queryFn() {
      const start = performance.now();
      return request<Data>(path).finally(() => (last.current = { took: performance.now() - start, stamp }));
    },
    refetchOnWindowFocus: () => !isCurrent(),
    refetchInterval({ state }) {
      if (state.error?.status === 404 && stamp !== undefined) return isCurrent() ? false : PACE.live;
      if (state.data === undefined || state.error) return PACE.usual;
      if (isCurrent()) return false;
      const rest = isCheap ? 0 : Math.min(PACE.rare, REST * last.current.took);
      return Math.max(rest, typeof every === "number" ? every : every(state.data));
    },
  });
  // A query without data forgets its error while it tries again, and the page would flicker.
  const [kept, keep] = useState<{ path: string; error: ApiError }>();
  if (error && error !== kept?.error) keep({ path, error });
  const earlier = data === undefined && kept?.path === path ? kept.error : undefined;
  return { data, error: error ?? earlier, at: dataUpdatedAt };
}

export function useStatus(every = PACE.usual): Polled<Status> {
  return useApi<Status>("/status", { every, isCheap: true });
}
