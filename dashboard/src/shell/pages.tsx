import { Button, Group } from "@mantine/core";
import { Component } from "react";
import type { ReactNode } from "react";
import { Link, Route, Routes, useLocation } from "react-router";
import { Job } from "../pages/job";
import { Task } from "../pages/task";
import { Heading } from "../parts/layout";
import { Empty, Problem } from "../parts/states";
import { SECTIONS } from "./sections";
import type { Section } from "./sections";
import { DeadLetter } from "../pages/dead-letters";
import { Run } from "../pages/run";

/** A page that throws leaves the menu working. */
class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Problem title="This page could not be drawn">{String(error)}</Problem> : this.props.children;
  }
}

function SectionHeading({ section: { title, tabs }, current }: { section: Section; current: string }): ReactNode {
  return (
    <Heading title={title}>
      {tabs.length > 1 && (
        <Group component="nav" aria-label={title} gap={4} ml="sm">
          {tabs.map(([path, , label = title]) => (
            <Button
              key={path}
              component={Link}
              to={path}
              size="compact-sm"
              fw={500}
              {...(path === current
                ? { variant: "light", "aria-current": "page" }
                : { variant: "subtle", color: "gray", c: "dimmed" })}
            >
              {label}
            </Button>
          ))}
        </Group>
      )}
    </Heading>
  );
}

export function Pages(): ReactNode {
  const listed = SECTIONS.flatMap((section) =>
    section.tabs.map(([path, Page]) => {
      const page = (
        <>
          <SectionHeading section={section} current={path} />
          <Page />
        </>
      );
      return <Route key={path} path={path} element={page} />;
    }),
  );
  return (
    <Boundary key={useLocation().pathname}>
      <Routes>
        {listed}
        <Route path="/runs/:id" element={<Run />} />
        <Route path="/dead-letters/:id" element={<DeadLetter />} />
        <Route path="/jobs/:id" element={<Job />} />
        <Route path="/tasks/:id" element={<Task />} />
        <Route path="/objects/:id" element={<Task />} />
        <Route path="*" element={<Empty title="No such page">Choose one from the menu.</Empty>} />
      </Routes>
    </Boundary>
  );
}
