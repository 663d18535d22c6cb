import { Graph as Digraph, layout } from "@dagrejs/dagre";
import { Box } from "@mantine/core";
import { useMemo } from "react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import type { JobView, NameProgress } from "../../../src/protocol/views";
import { pathOf } from "../api/client";
import { count, shortened } from "../format";
import { colorOf } from "./badges";

const [WIDTH, HEIGHT] = [168, 44];
/** Laying out more edges than this would freeze the page. */
const MOST_EDGES = 600;

interface Vertex {
  id: string;
  name: string;
  detail: string;
  state: string;
  path: string;
  after: string[];
  calledBy: string[];
}

type Point = { x: number; y: number };
type Edge = [from: number, to: number, isCall: boolean];

function stateOf({ pending, running, finished, failed }: NameProgress): string {
  if (pending + running === 0) return failed > 0 ? "failed" : "finished";
  // Short tasks are often between two runs, and the colour would flicker.
  return running + finished + failed > 0 ? "running" : "waiting";
}

export function isByTask({ graph }: JobView): boolean {
  return graph !== null && graph.flatMap(({ after }) => after).length <= MOST_EDGES;
}

function verticesOf(job: JobView): Vertex[] {
  if (job.graph && isByTask(job))
    return job.graph.map(({ parent, ...task }) => ({
      ...task,
      detail: task.state,
      path: pathOf(["tasks", task.id]),
      calledBy: parent === null ? [] : [parent],
    }));
  return job.progress.map((each) => {
    const { name, pending, running, finished, failed } = each;
    const detail = `${count(finished)} of ${count(pending + running + finished + failed)} finished`;
    const path = pathOf([pending + running > 0 ? "tasks" : "attempts"], {
      job: job.id,
      name: pending + running > 0 ? name : null,
    });
    return { ...each, id: name, detail, state: stateOf(each), path };
  });
}

function edgesOf(vertices: Vertex[]): Edge[] {
  const indexes = new Map(vertices.map(({ id }, index) => [id, index]));
  const edges = vertices.flatMap(({ after, calledBy }, to) =>
    [...new Set([...after, ...calledBy])].flatMap((id): Edge[] => {
      const from = indexes.get(id);
      return from === undefined ? [] : [[from, to, !after.includes(id)]];
    }),
  );
  return edges.slice(0, 2 * MOST_EDGES);
}

function curve([first, ...rest]: Point[]): string {
  const bends = rest.map(({ x, y }, index) => {
    const next = rest[index + 1];
    return next ? `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}` : `L${x},${y}`;
  });
  return `M${first?.x},${first?.y} ${bends.join(" ")}`;
}

/** Vertices go by number, so that no name of a user's becomes a key. */
function arrange(size: number, edges: Edge[]): { width: number; height: number; centers: Point[]; lines: string[] } {
  const graph = new Digraph().setGraph({ rankdir: "LR", nodesep: 12, ranksep: 64, marginx: 4, marginy: 4 });
  for (let index = 0; index < size; index++) graph.setNode(`${index}`, { width: WIDTH, height: HEIGHT });
  for (const [from, to] of edges) if (from !== to) graph.setEdge(`${from}`, `${to}`, {});
  layout(graph);
  const centers = Array.from({ length: size }, (_, index) => graph.node(`${index}`) as Point);
  const lines = edges.map(([from, to]) => {
    const [start, end] = [centers[from], centers[to]] as [Point, Point];
    if (from === to) return `M${end.x + 18},${end.y - HEIGHT / 2} c0,-22 -36,-22 -36,0`;
    const { points } = graph.edge(`${from}`, `${to}`) as { points: Point[] };
    const side = (Math.sign(end.x - start.x) * WIDTH) / 2;
    return curve([{ x: start.x + side, y: start.y }, ...points.slice(1, -1), { x: end.x - side, y: end.y }]);
  });
  const { width = 0, height = 0 } = graph.graph() as { width?: number; height?: number };
  return { width, height, centers, lines };
}

export function Graph({ job }: { job: JobView }): ReactNode {
  const vertices = verticesOf(job);
  const edges = edgesOf(vertices);
  const shape = JSON.stringify(edges);
  const { width, height, centers, lines } = useMemo(() => arrange(vertices.length, edges), [vertices.length, shape]);
  const ink = "var(--mantine-color-gray-6)";
  return (
    <Box mah={520} style={{ overflow: "auto" }}>
      <svg
        className="drawing"
        width={width}
        height={height + 16}
        viewBox={`0 -16 ${width} ${height + 16}`}
        style={{ margin: "auto" }}
      >
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0,0L8,4L0,8z" fill={ink} />
        </marker>
        {lines.map((line, index) => (
          <path
            key={index}
            d={line}
            fill="none"
            stroke={ink}
            strokeDasharray={edges[index]?.[2] ? "4 4" : undefined}
            markerEnd="url(#arrow)"
          />
        ))}
        {vertices.map(({ id, name, detail, state, path }, index) => {
          const { x, y } = centers[index] as Point;
          const color = `--mantine-color-${colorOf(state)}`;
          return (
            <Link key={id} to={path} aria-label={`${name}: ${detail}`}>
              <g transform={`translate(${x - WIDTH / 2},${y - HEIGHT / 2})`}>
                <title>{name}</title>
                <rect
                  className="box"
                  width={WIDTH}
                  height={HEIGHT}
                  rx={8}
                  fill={`var(${color}-light)`}
                  stroke={`var(${color}-6)`}
                />
                <text x={10} y={19} fontWeight={600}>
                  {shortened(name, 19)}
                </text>
                <text x={10} y={34} className="faint">
                  {shortened(detail, 26)}
                </text>
              </g>
            </Link>
          );
        })}
      </svg>
    </Box>
  );
}
