import { format, resolveConfig } from "prettier";
import { commandsPage } from "./commands.js";
import { settingsPage } from "./settings.js";

const PAGES = { "docs/reference/commands.md": commandsPage, "docs/reference/settings.md": settingsPage };

/** Each page with its path from the repository's root, formatted as `npm run lint` wants it. */
export async function generatedPages(): Promise<{ path: string; text: string }[]> {
  const options = {
    ...(await resolveConfig(new URL(import.meta.url))),
    parser: "markdown",
    proseWrap: "always",
  } as const;
  return Promise.all(
    Object.entries(PAGES).map(async ([path, page]) => ({ path, text: await format(page(), options) })),
  );
}
