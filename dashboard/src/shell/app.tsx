// Finds out who the user is, and asks for a token if the cluster wants one.
import { Button, Container, Paper, PasswordInput, Stack, Title } from "@mantine/core";
import { useState } from "react";
import type { ReactNode } from "react";
import { hasToken, setToken } from "../api/client";
import { MeContext } from "../api/me";
import type { Me } from "../api/me";
import { PACE, useApi } from "../api/use-api";
import { Confirming } from "../parts/confirm";
import { Loaded } from "../parts/states";
import { Pages } from "./pages";
import { Shell } from "./shell";

/** Loading afresh leaves nothing in memory of what another token could see. */
function become(token: string | null): void {
  setToken(token);
  location.reload();
}

function SignIn(): ReactNode {
  const [text, setText] = useState("");
  return (
    <Paper
      component="form"
      withBorder
      p="xl"
      onSubmit={(event) => {
        event.preventDefault();
        become(text.trim());
      }}
    >
      <Stack>
        <Title order={1} size="h3">
          Sign in to heddle
        </Title>
        <PasswordInput
          label="Token"
          description="Whoever has the cluster’s settings can make one with “heddle token create --user NAME --role view”. It is kept until this tab closes."
          error={hasToken() && text === "" && "The cluster did not accept that token."}
          // Anything else cannot be sent in a header.
          pattern="\s*[!-~]+\s*"
          value={text}
          onChange={({ target }) => setText(target.value)}
          autoComplete="off"
          withAsterisk={false}
          required
          autoFocus
        />
        <Button type="submit">Sign in</Button>
      </Stack>
    </Paper>
  );
}

export function App(): ReactNode {
  const me = useApi<Me>("/me", { every: PACE.rare });
  const isRefused = me.error?.status === 401;
  if (isRefused || !me.data)
    return (
      <Container component="main" size={440} pt="20vh">
        {isRefused ? <SignIn /> : <Loaded from={me}>{() => null}</Loaded>}
      </Container>
    );
  return (
    <MeContext value={me.data}>
      <Confirming>
        <Shell signOut={() => become(null)}>
          <Pages />
        </Shell>
      </Confirming>
    </MeContext>
  );
}
