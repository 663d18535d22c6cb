// Checks a task's arguments against the schemas that it has declared.
import { expect, optionOf } from "../../protocol/checks.js";
import { RejectedError } from "../../protocol/errors.js";
import { clip, show } from "../../protocol/units.js";

const SHOWN_ISSUES = 5;

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Verdict = { readonly value: unknown; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A schema of any library that follows standardschema.dev, such as zod or valibot. */
export interface StandardSchema {
  /** What those libraries have in common. */
  readonly "~standard": { readonly validate: (value: unknown) => Verdict | Promise<Verdict> };
}

/** An option of a declaration, which no call can change. */
export interface InputOption {
  /** A schema for its first argument, or a list with one for each. Its function gets what they give. */
  input?: StandardSchema | readonly StandardSchema[];
}

export function parseInput(task: string, input: InputOption["input"]): StandardSchema[] | undefined {
  if (input === undefined) return undefined;
  const schemas = [input].flat();
  const isValid = schemas.every((schema) => typeof schema?.["~standard"]?.validate === "function");
  expect(input, isValid, optionOf(task)("input"), "a Standard Schema, such as zod's or valibot's, or a list of them");
  return schemas;
}

function describe(place: number, { message, path = [] }: Issue): string {
  const steps = path.map((step) => {
    const key = typeof step === "object" ? step.key : step;
    return typeof key === "string" && /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${show(key)}]`;
  });
  return clip(`args[${place}]${steps.join("")}: ${message.replace(/\.$/, "")}.`, 500);
}

/** The arguments as the schemas give them. It throws `RejectedError`, with the path of each that is wrong. */
export async function checkInput(task: string, schemas: StandardSchema[], args: unknown[]): Promise<unknown[]> {
  const [checked, problems] = [[...args], [] as string[]];
  for (const [place, schema] of schemas.entries()) {
    const verdict = await schema["~standard"].validate(args[place]);
    if (!verdict.issues) checked[place] = verdict.value;
    else for (const issue of verdict.issues.slice(0, SHOWN_ISSUES)) problems.push(describe(place, issue));
  }
  if (problems.length === 0) return checked;
  throw new RejectedError(`${problems.join(" ")} Task ${show(task)} has not run: call it with what its input takes.`);
}
