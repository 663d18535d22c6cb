// Controls whose state is the URL, so that a link shows the same to whoever opens it.
import { NativeSelect, TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { IconSearch } from "@tabler/icons-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router";
import { useStatus } from "../api/use-api";

const TYPING_MS = 300;

const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Setting one goes back to the first page. */
export function useParam(name: string): [string, (value: string) => void] {
  const [params, setParams] = useSearchParams();
  const set = (value: string): void => {
    // Not `params`, which lacks what another control has set since the last render.
    const next = new URLSearchParams(location.search);
    for (const cursor of ["after", "before"]) if (cursor !== name) next.delete(cursor);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  };
  return [params.get(name) ?? "", set];
}

export function TextFilter({ name }: { name: string }): ReactNode {
  const [value, set] = useParam(name);
  const [draft, setDraft] = useState({ over: value, text: value });
  if (draft.over !== value) setDraft({ over: value, text: draft.text.trim() === value ? draft.text : value });
  const isMain = ["name", "key", "search"].includes(name);
  const setSoon = useDebouncedCallback(set, TYPING_MS);
  return (
    <TextInput
      type="search"
      aria-label={capitalized(name)}
      placeholder={capitalized(name)}
      leftSection={isMain && <IconSearch size={16} />}
      flex="1 1 130px"
      maw={isMain ? 240 : 160}
      value={draft.text}
      onChange={({ target }) => {
        setDraft({ over: value, text: target.value });
        setSoon(target.value.trim());
      }}
    />
  );
}

interface ChoiceProps {
  name: string;
  /** Labels by value. The empty value is the default. */
  options: [value: string, label: string][];
}

export function Choice({ name, options }: ChoiceProps): ReactNode {
  const [value, set] = useParam(name);
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value] as const];
  return (
    <NativeSelect
      aria-label={capitalized(name)}
      value={value}
      data={all.map(([each, label]) => ({ value: each, label }))}
      onChange={({ target }) => set(target.value)}
    />
  );
}

/** History is read one partition at a time. The control is null if there is only one. */
export function usePartition(): [name: string, control: ReactNode] {
  const [chosen] = useParam("partition");
  const names = useStatus().data?.partitions.map(({ name }) => name) ?? [];
  const usual = names.includes("default") ? "default" : (names[0] ?? "default");
  const options = names.map((name): [string, string] => [name === usual ? "" : name, `Partition ${name}`]);
  return [chosen || usual, names.length > 1 ? <Choice name="partition" options={options} /> : null];
}
