import {
  ActionIcon,
  AppShell,
  Badge,
  Box,
  Burger,
  Button,
  Group,
  NavLink,
  Stack,
  Text,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { useDidUpdate, useDisclosure } from "@mantine/hooks";
import { IconMoon, IconSun } from "@tabler/icons-react";
import { useEffect, useRef } from "react";
import type { ReactNode } from "react";
import { Link, useLocation } from "react-router";
import { hasToken } from "../api/client";
import { useMe } from "../api/me";
import { PACE, queries, useStatus } from "../api/use-api";
import { visible } from "../format";
import { Faint } from "../parts/layout";
import { Banners, ConnectionState, useFreshness } from "./health";
import { SECTIONS } from "./sections";

function SchemeButton(): ReactNode {
  const { setColorScheme } = useMantineColorScheme();
  const other = useComputedColorScheme() === "dark" ? "light" : "dark";
  return (
    <ActionIcon variant="default" size="lg" aria-label={`Switch to ${other}`} onClick={() => setColorScheme(other)}>
      {other === "dark" ? <IconMoon size={18} /> : <IconSun size={18} />}
    </ActionIcon>
  );
}

function Menu(): ReactNode {
  const me = useMe();
  const here = `/${useLocation().pathname.split("/")[1]}`;
  return SECTIONS.filter(({ isFor }) => isFor?.(me) ?? true).map(({ title, icon: Icon, tabs }) => (
    <NavLink
      key={title}
      component={Link}
      to={tabs[0][0]}
      label={title}
      leftSection={<Icon size={18} stroke={1.6} />}
      aria-current={tabs.some(([path]) => path === here) ? "page" : undefined}
      bdrs="md"
    />
  ));
}

export function Shell({ signOut, children }: { signOut(): void; children: ReactNode }): ReactNode {
  const { cluster, user, role, isEmbedded } = useMe();
  const status = useFreshness(useStatus(2 * PACE.live));
  const [isMenuOpen, menu] = useDisclosure();
  const main = useRef<HTMLElement>(null);
  const focusPage = (): void => main.current?.focus({ preventScroll: true });
  useDidUpdate(() => {
    menu.close();
    scrollTo(0, 0);
    focusPage();
  }, [useLocation().pathname]);
  const isRefused = status.error?.status === 401;
  useEffect(() => {
    if (isRefused) void queries.invalidateQueries({ queryKey: ["/me"] });
  }, [isRefused]);
  return (
    <AppShell
      header={{ height: 56 }}
      navbar={{ width: 200, breakpoint: "sm", collapsed: { mobile: !isMenuOpen } }}
      padding="lg"
    >
      <Button className="skip" onClick={focusPage}>
        Skip to the page
      </Button>
      <AppShell.Header>
        <Group h="100%" px="md" gap="sm" wrap="nowrap">
          <Burger opened={isMenuOpen} onClick={menu.toggle} hiddenFrom="sm" size="sm" aria-label="Menu" />
          <img src="/icon.svg" alt="" width={28} height={28} />
          <Text fw={700} size="lg" visibleFrom="xs">
            heddle
          </Text>
          <Badge variant="default" tt="none" fw={500} visibleFrom="xs">
            {isEmbedded ? "embedded" : `cluster ${cluster}`}
          </Badge>
          <Group ml="auto" wrap="nowrap">
            <ConnectionState status={status} />
            {hasToken() && (
              <>
                <Box visibleFrom="sm">
                  <Faint>{visible(`${user} · ${role}`)}</Faint>
                </Box>
                <Button variant="default" size="xs" onClick={signOut}>
                  Sign out
                </Button>
              </>
            )}
            <SchemeButton />
          </Group>
        </Group>
      </AppShell.Header>
      <AppShell.Navbar p="xs" aria-label="Sections" style={{ overflowY: "auto" }}>
        <Menu />
      </AppShell.Navbar>
      <AppShell.Main ref={main} tabIndex={-1}>
        <Stack maw={1500} mx="auto">
          <Banners status={status} />
          {children}
        </Stack>
      </AppShell.Main>
    </AppShell>
  );
}
