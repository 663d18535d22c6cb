import { Button, Text } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";

interface DownloadProps {
  label: string;
  file: string;
  read(): Promise<string>;
}

/** A plain link could not carry the token. */
async function save({ file, read }: DownloadProps): Promise<void> {
  const href = URL.createObjectURL(new Blob([await read()], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: file }).click();
  URL.revokeObjectURL(href);
}

export function Download(props: DownloadProps): ReactNode {
  const { mutate, isPending, error } = useMutation({ mutationFn: save, networkMode: "always" });
  return (
    <>
      <Button
        variant="default"
        leftSection={<IconDownload size={16} />}
        loading={isPending}
        onClick={() => mutate(props)}
      >
        {props.label}
      </Button>
      {error && (
        <Text role="alert" size="xs" c="red">
          {error.message}
        </Text>
      )}
    </>
  );
}
