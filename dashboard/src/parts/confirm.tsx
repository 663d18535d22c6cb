// One dialog for every action. It is not a row's own, since a row may go while it is open.
import { Affix, Button, Checkbox, Group, Modal, Notification, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { createContext, use, useState } from "react";
import type { ReactNode } from "react";
import { queries } from "../api/use-api";
import { visible } from "../format";
import { Problem } from "./states";

export interface Action {
  /** The text of its buttons. */
  verb: string;
  subject: string;
  effect: string;
  /** The label of a box to tick. */
  option?: string;
  isHarmless?: boolean;
  /** Gives what to tell the user. */
  run(isTicked: boolean): Promise<string>;
}

const AskContext = createContext<((action: Action) => void) | null>(null);

export function Confirming({ children }: { children: ReactNode }): ReactNode {
  const [action, setAction] = useState<Action>();
  const [isOpen, setOpen] = useState(false);
  const [isTicked, setTicked] = useState(false);
  const { mutate, reset, data, error, isPending } = useMutation({
    networkMode: "always",
    mutationFn: ({ run }: Action) => run(isTicked),
    onSuccess: () => setOpen(false),
    onSettled: () => void queries.invalidateQueries(),
  });
  const ask = (next: Action): void => {
    reset();
    setAction(next);
    setTicked(false);
    setOpen(true);
  };
  const close = (): void => setOpen(isPending);
  const title = action && visible(`${action.verb} ${action.subject}?`);
  return (
    <AskContext value={ask}>
      {children}
      <Modal opened={isOpen} onClose={close} title={<b className="words">{title}</b>} withCloseButton={false} centered>
        {action && (
          <Stack>
            <Text size="sm">{action.effect}</Text>
            {action.option && (
              <Checkbox label={action.option} checked={isTicked} onChange={() => setTicked(!isTicked)} />
            )}
            {error && <Problem title="That did not work">{error.message}</Problem>}
            <Group justify="flex-end" gap="xs">
              <Button variant="default" onClick={close} data-autofocus>
                Back
              </Button>
              <Button
                color={action.isHarmless ? undefined : "red.8"}
                loading={isPending}
                onClick={() => mutate(action)}
              >
                {action.verb}
              </Button>
            </Group>
          </Stack>
        )}
      </Modal>
      <Affix position={{ top: 4, right: 8 }} maw="calc(100vw - 16px)" role="status">
        {data && (
          <Notification role="none" withBorder onClose={reset} closeButtonProps={{ "aria-label": "Dismiss" }}>
            {visible(data)}
          </Notification>
        )}
      </Affix>
    </AskContext>
  );
}

export function ActionButton({ isLarge, ...action }: Action & { isLarge?: boolean }): ReactNode {
  const ask = use(AskContext);
  return (
    <Button
      variant="default"
      size={isLarge ? "sm" : "compact-xs"}
      aria-label={`${action.verb} ${action.subject}`}
      onClick={() => ask?.(action)}
    >
      {action.verb}
    </Button>
  );
}
