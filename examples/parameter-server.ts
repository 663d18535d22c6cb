// Fits a line to noisy points: tasks compute gradients on their shards, and one actor holds the weights.
//
//   heddle run examples/parameter-server.ts [--workers N] [--steps N]
import { actor, get, main, put, task, type ActorHandle } from "heddle";
import { readCommandLine } from "./lib/command-line.js";

const TRUTH = { slope: 3, intercept: -2 };
const POINTS_PER_SHARD = 1000;

type Line = typeof TRUTH;
type Point = [x: number, y: number];

class Weights {
  private line: Line = { slope: 0, intercept: 0 };

  constructor(private readonly rate: number) {}

  current(): Line {
    return this.line;
  }

  step(gradient: Line): Line {
    const { slope, intercept } = this.line;
    this.line = { slope: slope - this.rate * gradient.slope, intercept: intercept - this.rate * gradient.intercept };
    return this.line;
  }

  // With these two, a restart goes on from the last step.
  snapshot(): Line {
    return this.line;
  }

  restore(line: Line): void {
    this.line = line;
  }
}

const Server = actor("weights", Weights, { restarts: 3 });

function gradientOf({ slope, intercept }: Line, shard: Point[]): Line {
  const mean = (term: (x: number, error: number) => number): number =>
    shard.reduce((sum, [x, y]) => sum + term(x, slope * x + intercept - y), 0) / shard.length;
  return { slope: mean((x, error) => x * error), intercept: mean((_, error) => error) };
}

/** Workers do not wait for each other. One whose step was lost with the server is retried. */
const train = task(
  "train",
  async (server: ActorHandle<Weights>, shard: Point[], steps: number) => {
    let line = await get(server.current.remote());
    for (let step = 0; step < steps; step++) line = await get(server.step.remote(gradientOf(line, shard)));
  },
  { retryOn: ["ActorDiedError"] },
);

function makeShard(): Point[] {
  return Array.from({ length: POINTS_PER_SHARD }, () => {
    const x = 2 * Math.random() - 1;
    return [x, TRUTH.slope * x + TRUTH.intercept + (Math.random() - 0.5) / 10];
  });
}

main(async () => {
  const { number } = readCommandLine("parameter-server.ts [--workers N] [--steps N]", ["workers", "steps"]);
  const workers = Math.max(1, Math.floor(number("workers") ?? 4));
  const server = Server.create(0.5 / workers);
  await get(Array.from({ length: workers }, () => train.remote(server, put(makeShard()), number("steps") ?? 50)));
  const { slope, intercept } = await get(server.current.remote());
  console.log(`Fitted slope ${slope.toFixed(2)} and intercept ${intercept.toFixed(2)}.`);
  console.log(`The points came from ${TRUTH.slope} and ${TRUTH.intercept}.`);
});
