// Splits a video, encodes the pieces in parallel and joins them. Every node needs ffmpeg.
// heddle run examples/encode-video.ts [VIDEO or s3://…] [--seconds N] [--height N]
import { parse } from "node:path";
import { entries, file, main, program, save, type FileInput } from "heddle";
import { readCommandLine } from "./lib/command-line.js";

/** One output, named last. */
function ffmpeg(args: string, inputs: Record<string, FileInput>, output: string, made = output) {
  const argv = ["ffmpeg", "-nostdin", "-loglevel", "error", ...args.split(" "), output];
  return program({ argv, inputs, outputs: [made] }).outputs[made]!;
}

main(async () => {
  const { argument, number } = readCommandLine("encode-video.ts [VIDEO] [--seconds N] [--height N]", [
    "seconds",
    "height",
  ]);
  const source = argument
    ? file(argument)
    : ffmpeg("-f lavfi -i testsrc=duration=8:size=640x480:rate=25 -g 25", {}, "sample.mkv");

  // Without encoding, a video can only be cut at its key frames.
  const split = `-i source -map 0:v:0 -c copy -f segment -segment_time ${number("seconds") ?? 2} -reset_timestamps 1`;
  const pieces = await entries(ffmpeg(split, { source }, "pieces/%06d.mkv", "pieces/"));
  const encode = `-i piece -vf scale=-2:${number("height") ?? 240} -threads 1`;
  const encoded = Object.fromEntries(
    pieces.map(({ name, ref }) => [name, ffmpeg(encode, { piece: ref }, "encoded.mkv")]),
  );

  // The sound is taken whole from the source, so that it has no seams.
  const list = pieces.map(({ name }) => `file ${name}\n`).join("");
  const joined = ffmpeg(
    "-f concat -i list -i source -map 0:v -map 1:a? -c:v copy",
    { ...encoded, list, source },
    "joined.mp4",
  );
  const target = `${argument ? parse(argument).name : "sample"}-small.mp4`;
  await save(joined, target);
  console.log(`Encoded ${pieces.length} pieces into ${target}.`);
});
