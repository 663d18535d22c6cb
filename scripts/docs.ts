// npm run docs    writes the pages of the reference that follow from the code
import { writeFileSync } from "node:fs";
import { generatedPages } from "./reference/index.js";

for (const { path, text } of await generatedPages()) writeFileSync(new URL(`../${path}`, import.meta.url), text);
