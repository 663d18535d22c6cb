// A plain reading of the stored targets and sweeps, which uses none of the core's indexes.
import { spread } from "../../../src/features/sweeps/filter.js";
import { PATHS } from "./requests.js";

export const ONE = 1000;

function isMatch(pattern, path) {
  return new RegExp(`^${pattern.replaceAll("*", "[^/]+")}$`).test(path);
}

/** From the top down to it. */
export function lineTo(path) {
  return path.split("/").map((_, index, levels) => levels.slice(0, index + 1).join("/"));
}

function combine(layers) {
  const merged = (field) => new Map(layers.flatMap((layer) => layer[field] ?? []));
  return {
    ...Object.assign({ enabled: true, rate: null, replicaOf: null }, ...layers),
    limits: merged("limits"),
    defaults: merged("defaults"),
    tags: layers.flatMap(({ tags }) => tags ?? []),
  };
}

export class Tree {
  private readonly nodes = new Map();

  constructor(store) {
    const stars = ({ id }) => id.split("*").length;
    const entries = [...store.rows.get("targets").keys()]
      .map((id) => ({ id, row: store.row("targets", id) }))
      .map(({ id, row }) => ({ id, row, isInForce: row[2] || row[0].length > 0 }))
      .filter(({ id, isInForce }) => isInForce || !id.includes("*"))
      .sort((a, b) => stars(b) - stars(a));
    for (const path of PATHS) {
      const matching = entries.filter(({ id }) => isMatch(id, path));
      const layers = matching.flatMap(({ row: [lists, own] }) => [...lists.map(([, settings]) => settings), own]);
      const isListed = entries.some(({ id, isInForce }) => isInForce && `${id}/`.startsWith(`${path}/`));
      this.nodes.set(path, { ...combine(layers), isListed, isKnown: matching.some(({ isInForce }) => isInForce) });
    }
  }

  at(path) {
    return this.nodes.get(path);
  }

  isEnabled(path) {
    return lineTo(path).every((each) => this.at(each).enabled);
  }

  demandOn(path, uses) {
    return new Map([["concurrency", ONE], ...this.at(path).defaults, ...uses]);
  }

  /** The paths that a call on `name` may take. */
  choices(name) {
    const { isListed, isKnown } = this.at(name);
    // What was set by hand outlasts a replica's listing.
    const replicas = PATHS.filter((path) => this.at(path).isListed && this.at(path).replicaOf === name);
    return isListed || (isKnown && replicas.length === 0) ? [name, ...replicas] : replicas;
  }

  unitOf(path) {
    return this.at(path).replicaOf ?? path;
  }

  /** The paths that a sweep is for. */
  selectedBy({ id, terms: { targets, allow, deny, match, tags, fraction } }) {
    return PATHS.filter((path) => {
      if (!this.at(path).isListed || !isMatch(targets, path)) return false;
      const [line, unit] = [lineTo(path), this.unitOf(path)];
      const isIn = (list) => list.some((entry) => entry === unit || line.some((each) => isMatch(entry, each)));
      return (
        (!allow || isIn(allow)) &&
        !isIn(deny) &&
        new RegExp(match ?? "").test(path) &&
        tags.every((tag) => line.some((each) => this.at(each).tags.includes(tag))) &&
        spread(`${id.split(" ")[1]} ${unit}`) < fraction
      );
    });
  }
}

export function sweepsIn(store) {
  return [...store.rows.get("sweeps").keys()].map((id) => {
    const [key, job, terms, spec] = store.row("sweeps", id);
    const after = terms.after.map((name) => store.row("sweeps", `${id.split(" ")[0]} ${name}`)[0]);
    return { id, key, job, terms, spec, after };
  });
}

/** Where the sweep stands on a unit, apart from any run that it has there. */
export function standingOf({ store, clock }, { key, after }, unit) {
  const [done = [], setbacks = []] = store.row("progress", unit) ?? [];
  const [, , retryAt = 0] = setbacks.find(([sweep]) => sweep === key) ?? [];
  if (done.includes(key)) return "done";
  if (retryAt === null) return "failed";
  if (retryAt > clock.now) return "backing off";
  return after.every((other) => done.includes(other)) ? "due" : "held";
}
