import { BaseSequencer, type TestSpecification } from "vitest/node";

/** They are long for their size, by which Vitest judges a file that it has not timed. */
const LONGEST = /\/(install|chaos|simulation|planted|types)\.test\.ts$/;

const rankOf = ({ moduleId, project }) => (LONGEST.test(moduleId) ? 0 : project.name === "pure" ? 2 : 1);

/** The many short files of `pure` come last, so that no core is idle while a long file ends. */
export class LongestFirst extends BaseSequencer {
  async sort(files: TestSpecification[]) {
    return (await super.sort(files)).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
