// Makes a thumbnail of each image in a folder, with sharp.
//
//   heddle run examples/thumbnails.ts [FOLDER] [--width N] [--install]
//
// The thumbnails go to ./thumbnails. Without a folder it draws some images first. sharp has native code, which is
// shipped like the rest. With --install, nodes get it from npm instead.
import { basename, join } from "node:path";
import { context, directory, entries, file, main, save, task } from "heddle";
import type { Entry, LocalFile } from "heddle";
import sharp from "sharp";
import { readCommandLine } from "./lib/command-line.js";
import { counted } from "./lib/format.js";

const IMAGE = /\.(avif|gif|jpe?g|png|tiff?|webp)$/i;
const OUTPUT = "thumbnails";

const draw = task("draw", async (colour: string) => {
  const path = join(context().dir, `${colour}.png`);
  await sharp({ create: { width: 1600, height: 1200, channels: 3, background: colour } }).toFile(path);
  return file(path);
});

const shrink = task("shrink", async (image: LocalFile, width: number) => {
  const path = join(context().dir, `small-${basename(image.path)}`);
  await sharp(image.path).autoOrient().resize({ width, withoutEnlargement: true }).toFile(path);
  return file(path);
});

async function imagesIn(folder: string | undefined): Promise<Pick<Entry, "name" | "ref">[]> {
  if (folder) return (await entries(directory(folder))).filter(({ name }) => IMAGE.test(name));
  return ["teal", "gold", "tomato", "navy"].map((colour) => ({ name: `${colour}.png`, ref: draw.remote(colour) }));
}

main(
  async () => {
    const usage = "thumbnails.ts [FOLDER] [--width N] [--install]";
    const { argument, number, misuse } = readCommandLine(usage, ["width"], ["install"]);
    const width = number("width") ?? 160;
    if (!Number.isInteger(width) || width < 1) throw misuse("--width needs a whole number above 0");
    const images = await imagesIn(argument);
    await Promise.all(images.map(({ name, ref }) => save(shrink.remote(ref, width), join(OUTPUT, name))));
    console.log(`Saved ${counted(images.length, "thumbnail")} in ${OUTPUT}.`);
  },
  { runtimeEnv: { packages: process.argv.includes("--install") ? { sharp: sharp.versions.sharp } : {} } },
);
