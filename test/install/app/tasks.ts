// Ordinary uses of real packages. Each function is also a task, so that both can be compared.
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Author } from "@models/author.js";
import { Book } from "@models/book.js";
import { task } from "heddle";
import pLimit from "p-limit";
import PDFDocument from "pdfkit";
import pg from "pg";
import pino from "pino";
import sharp from "sharp";
import { DataSource } from "typeorm";

export const uses = {
  async pdfkit() {
    const document = new PDFDocument({ compress: false, info: { CreationDate: new Date(0) } });
    document.font("Courier").text(readFileSync(join(import.meta.dirname, "assets/letter.txt"), "utf8"));
    document.font(join(import.meta.dirname, "assets/font.ttf")).text("Zoë");
    const text = (await buffer(document.end() ?? document)).toString("latin1");
    return [text.length, /\/BaseFont \/Courier/.test(text), /\/FontFile2/.test(text)];
  },
  async sharp() {
    const image = sharp({ create: { width: 40, height: 20, channels: 3, background: "teal" } });
    const { format, width, height } = await sharp(await image.webp().toBuffer()).metadata();
    return [format, width, height];
  },
  async pg() {
    const client = new pg.Client(process.env.DATABASE_URL);
    await client.connect();
    const { rows } = await client.query("select $1::int + 1 as sum", [41]).finally(() => client.end());
    return rows[0].sum;
  },
  async pino() {
    const folder = mkdtempSync(join(tmpdir(), "pino-"));
    const options = { destination: join(folder, "log"), colorize: false, ignore: "time,pid,hostname" };
    const transport = pino.transport({ target: "pino-pretty", options });
    await once(transport, "ready");
    pino(transport).info("hello");
    transport.end();
    await once(transport, "close");
    const text = readFileSync(options.destination, "utf8");
    rmSync(folder, { recursive: true });
    return text;
  },
  async typeorm() {
    // sql.js is found by name, and reads a .wasm beside its module.
    const source = await new DataSource({ type: "sqljs", entities: [Author, Book], synchronize: true }).initialize();
    await source.manager.save(Author, { name: "Ann", books: [{ title: "Looms", isOut: true }] });
    const [book] = await source.manager.find(Book, { relations: { author: true } });
    await source.destroy();
    return [book.title, book.isOut, book.author.name];
  },
  "p-limit": () => pLimit(1)(() => "ESM only"),
};

export const use = task("use", (name: keyof typeof uses) => uses[name]());
