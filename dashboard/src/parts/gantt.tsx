// Attempts on a time axis, in a band for each node.
import { Box, ColorSwatch, Group, Stack } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { useMemo, useState } from "react";
import type { KeyboardEvent, MouseEvent, ReactNode } from "react";
import { useNavigate } from "react-router";
import type { Span } from "../../../src/protocol/views";
import { pathOf } from "../api/client";
import { clock, counted, duration, shortened, visible } from "../format";
import { Faint } from "./layout";

const [GUTTER, AXIS, GAP, TALLEST_BAND, TALLEST_LANE] = [120, 22, 8, 160, 22];
/** Red is kept for failures. */
const PALETTE = ["indigo-5", "teal-5", "yellow-5", "grape-5", "gray-5", "lime-4", "cyan-8", "orange-4", "violet-3"];
const FAILURE = "var(--mantine-color-red-7)";

interface Band {
  top: number;
  height: number;
  lane: number;
}

function bandsOf(spans: Span[]): { bands: Map<string, Band>; height: number } {
  const lanes = new Map<string, number>();
  for (const { node, lane } of spans) lanes.set(node, Math.max(lanes.get(node) ?? 0, lane + 1));
  const bands = new Map<string, Band>();
  let top = AXIS;
  for (const [node, count] of [...lanes].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))) {
    const lane = Math.min(TALLEST_LANE, TALLEST_BAND / count);
    bands.set(node, { top, height: lane * count + GAP, lane });
    top += lane * count + 2 * GAP;
  }
  return { bands, height: top };
}

/** Round offsets, about `wanted` of them. */
function ticksOf(length: number, wanted: number): number[] {
  const unit = length > 7200e3 ? 3600e3 : length > 120e3 ? 60e3 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(length / wanted / unit));
  const step = power * ([1, 2, 5].find((times) => times * power >= length / wanted) ?? 10);
  return Array.from({ length: Math.max(1, Math.round(length / step)) }, (_, index) => index * step);
}

function describe({ name, id, node, millis, outcome, attempt, start }: Span): string {
  return visible(
    `${name} (${id}), attempt ${attempt} on ${node} at ${clock(start)}: ${outcome} after ${duration(millis)}`,
  );
}

function draw(
  spans: Span[],
  width: number,
): { picture: ReactNode; height: number; colors: Map<string, string>; boxOf(span: Span): object } {
  const { bands, height } = bandsOf(spans);
  const from = spans[0]?.start ?? 0;
  const length = spans.reduce((most, { start, millis }) => Math.max(most, start + millis - from), 1);
  const scale = Math.max(1, width - GUTTER - 8) / length;
  const names = [...new Set(spans.map(({ name }) => name))].sort();
  const colors = new Map(names.map((name, index) => [name, `var(--mantine-color-${PALETTE[index % PALETTE.length]})`]));
  const boxOf = ({ node, lane, start, millis }: Span): object => {
    const band = bands.get(node) as Band;
    const [x, y] = [GUTTER + (start - from) * scale, band.top + GAP / 2 + lane * band.lane];
    return { x, y, width: Math.max(1.5, millis * scale - 0.5), height: 0.9 * band.lane, rx: 2 };
  };
  const picture = (
    <>
      {[...bands].map(([node, band]) => (
        <g key={node}>
          <rect y={band.top} width={width} height={band.height} rx={6} fill="var(--stripe)" />
          <text x={10} y={band.top + band.height / 2 + 4}>
            <title>{node}</title>
            {shortened(node, 15)}
          </text>
        </g>
      ))}
      {ticksOf(length, Math.max(2, width / 140)).map((tick) => (
        <g key={tick} transform={`translate(${GUTTER + tick * scale})`}>
          <line y1={4} y2={height - GAP} stroke="var(--mantine-color-default-border)" />
          <text className="faint" x={4} y={13}>
            {tick === 0 ? clock(from) : `+${duration(tick)}`}
          </text>
        </g>
      ))}
      {spans.map((span, index) => (
        <rect
          key={index}
          data-span={index}
          {...boxOf(span)}
          fill={span.outcome === "finished" ? colors.get(span.name) : FAILURE}
        />
      ))}
    </>
  );
  return { picture, height, colors, boxOf };
}

/** `spans` are in the order of their starts. It is one stop for Tab, and the arrow keys move within it. */
export function Gantt({ spans }: { spans: Span[] }): ReactNode {
  const { ref, width } = useElementSize();
  const navigate = useNavigate();
  const [chosen, choose] = useState<Span>();
  const { picture, height, colors, boxOf } = useMemo(() => draw(spans, width), [spans, width]);
  const index = spans.findIndex(({ id, attempt }) => id === chosen?.id && attempt === chosen.attempt);
  const current = spans[index];
  const open = (span: Span | undefined): void => void (span && navigate(pathOf(["tasks", span.id])));
  const under = ({ target }: MouseEvent): Span | undefined => spans[Number((target as SVGElement).dataset.span)];
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter") return open(current);
    const to = { ArrowLeft: Math.max(0, index - 1), ArrowRight: index + 1, Home: 0, End: spans.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose(spans[to] ?? current);
  };
  const legend = [...[...colors].slice(0, 2 * PALETTE.length), ["did not finish", FAILURE] as const];
  return (
    <Stack gap="xs">
      <Box
        ref={ref}
        role="application"
        aria-label="Attempts by node"
        tabIndex={0}
        onKeyDown={onKeyDown}
        className="mantine-focus-auto"
      >
        <svg
          className="drawing"
          width="100%"
          height={height}
          onMouseOver={(event) => choose(under(event))}
          onClick={(event) => open(under(event))}
        >
          {width > 0 && picture}
          {current && (
            <rect {...boxOf(current)} fill="none" stroke="currentColor" strokeWidth={2} pointerEvents="none" />
          )}
        </svg>
      </Box>
      <Group gap="4px 16px" fz="xs">
        {legend.map(([name, color], place) => (
          <Group key={place} gap={6}>
            <ColorSwatch color={color} size={10} withShadow={false} />
            {shortened(name, 40)}
          </Group>
        ))}
      </Group>
      <Faint>
        <span aria-live="polite">
          {current
            ? describe(current)
            : `${counted(spans.length, "attempt")}. Point at one, or use the arrow keys and Enter.`}
        </span>
      </Faint>
    </Stack>
  );
}
