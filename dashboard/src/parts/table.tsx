import { Table, VisuallyHidden } from "@mantine/core";
import type { ReactNode } from "react";
import { count, visible } from "../format";

export interface Column<Row> {
  title: string;
  cell(row: Row): ReactNode;
  /** Figures and actions stand at the right, and an action's title is only read aloud. */
  kind?: "figure" | "action";
  width?: string;
}

export interface TableProps<Row> {
  columns: Column<Row>[];
  keyOf(row: Row): string;
}

function shown(value: ReactNode): ReactNode {
  return typeof value === "string" ? visible(value) : typeof value === "number" ? count(value) : value;
}

export function DataTable<Row>({ rows, columns, keyOf }: TableProps<Row> & { rows: Row[] }): ReactNode {
  return (
    <Table.ScrollContainer minWidth={110 * columns.length} type="native" className="rows">
      <Table highlightOnHover highlightOnHoverColor="var(--page)">
        <Table.Thead>
          <Table.Tr>
            {columns.map(({ title, kind, width }) => (
              <Table.Th key={title} ta={kind && "right"} w={width} c="dimmed" fz="xs" fw={600} pos="relative">
                {kind === "action" ? <VisuallyHidden>{title}</VisuallyHidden> : title}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rows.map((row) => (
            <Table.Tr key={keyOf(row)}>
              {columns.map(({ title, kind, cell }) => (
                <Table.Td
                  key={title}
                  data-title={kind === "action" ? "" : title}
                  style={kind && { textAlign: "right", whiteSpace: "nowrap" }}
                >
                  {shown(cell(row))}
                </Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Table.ScrollContainer>
  );
}
