/** One segment of a `match`: fixed text around zero or more parameters, or the rest of the path. */
interface Segment {
  /** One more than `names`: the text before, between and after the parameters. */
  literals: string[];
  names: string[];
  rest: boolean;
  /** Higher is more specific. */
  rank: number;
}

export interface Route<Value> {
  method: string;
  segments: Segment[];
  value: Value;
}

export interface RouteMatch<Value> {
  route: Route<Value>;
  parameters: Record<string, string>;
  /** Another route that matches just as specifically. */
  rival: Route<Value> | null;
}

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "*"];
const RANK = { rest: 0, end: 0.5, parameter: 1, literal: 2 };

function parseSegment(text: string): Segment | null {
  const rest = /^\{([\w-]+)\*\}$/.exec(text)?.[1];
  if (rest) return { literals: ["", ""], names: [rest], rest: true, rank: RANK.rest };
  const parts = text.split(/\{([\w-]+)\}/);
  const literals = parts.filter((_, index) => index % 2 === 0);
  const names = parts.filter((_, index) => index % 2 === 1);
  if (literals.some((literal) => /[{}*?#%\s]/.test(literal)) || literals.slice(1, -1).includes(""))
    return null;
  const rank = names.length === 0 ? RANK.literal : RANK.parameter + literals.join("").length / 1000;
  return { literals, names, rest: false, rank };
}

/** Returns the route, or what is wrong with the pattern. */
export function parseRoute<Value>(pattern: string, value: Value): Route<Value> | string {
  const [, written = "", path] = /^(\S+)\s+\/(\S*)$/.exec(pattern.trim()) ?? [];
  const method = written.toUpperCase();
  if (path === undefined || !METHODS.includes(method))
    return 'must be a method and a path, such as "POST /v1/refunds/{id}"';
  const parsed = path.split("/").map(parseSegment);
  const segments = parsed.filter((segment) => segment !== null);
  if (segments.length < parsed.length)
    return "may hold plain text, {name} and a final {name*}, but no query or escapes";
  if (segments.slice(0, -1).some((segment) => segment.rest)) return "can have {name*} only at its end";
  const names = segments.flatMap((segment) => segment.names);
  if (new Set(names).size < names.length) return "uses a parameter's name twice";
  return { method, segments, value };
}

/** Positive when `a` is the more specific: the leftmost differing segment decides, then the method. */
export function compareSpecificity(a: Route<unknown>, b: Route<unknown>): number {
  for (let index = 0; index < Math.max(a.segments.length, b.segments.length); index++) {
    const difference = (a.segments[index]?.rank ?? RANK.end) - (b.segments[index]?.rank ?? RANK.end);
    if (difference !== 0) return difference;
  }
  return Number(a.method !== "*") - Number(b.method !== "*");
}

function matchSegment({ literals, names }: Segment, text: string, found: Record<string, string>): boolean {
  const [prefix = "", ...following] = literals;
  if (!text.startsWith(prefix)) return false;
  let position = prefix.length;
  for (const [index, literal] of following.entries()) {
    const isLast = index === following.length - 1;
    const end = isLast ? text.length - literal.length : text.indexOf(literal, position + 1);
    if (end <= position || !text.startsWith(literal, end)) return false;
    found[names[index] ?? ""] = text.slice(position, end);
    position = end + literal.length;
  }
  return position === text.length;
}

function matchRoute(
  route: Route<unknown>,
  path: string[],
  ignoreCase: boolean,
): Record<string, string> | null {
  const found: Record<string, string> = {};
  for (const [index, segment] of route.segments.entries()) {
    if (segment.rest) return { ...found, [segment.names[0] ?? ""]: path.slice(index).join("/") };
    const text = path[index] ?? "";
    const pattern = ignoreCase
      ? { ...segment, literals: segment.literals.map((literal) => literal.toLowerCase()) }
      : segment;
    if (!matchSegment(pattern, ignoreCase ? text.toLowerCase() : text, found)) return null;
  }
  return found;
}

class Branch<Value> {
  /** By lower-case text. Segments with parameters share the key `{}`, which no literal can have. */
  readonly children = new Map<string, Branch<Value>>();
  readonly ending: Route<Value>[] = [];
  readonly open: Route<Value>[] = [];
}

/** A tree by segment, so that matching costs the depth of the path and not the number of routes. */
export class RouteTable<Value> {
  readonly #root = new Branch<Value>();

  /** Adds the route, unless another matches exactly the same requests: then returns that one. */
  add(route: Route<Value>): Route<Value> | null {
    let branch = this.#root;
    for (const { rest, names, literals } of route.segments) {
      if (rest) break;
      const key = names.length > 0 ? "{}" : literals.join("").toLowerCase();
      const child = branch.children.get(key) ?? new Branch<Value>();
      branch.children.set(key, child);
      branch = child;
    }
    const siblings = route.segments.at(-1)?.rest ? branch.open : branch.ending;
    const shape = ({ method, segments }: Route<Value>): string =>
      JSON.stringify([method, segments.map(({ literals }) => literals)]);
    const twin = siblings.find((sibling) => shape(sibling) === shape(route));
    if (!twin) siblings.push(route);
    return twin ?? null;
  }

  /** `path` holds the decoded segments. */
  match(method: string, path: string[], ignoreCase = false): RouteMatch<Value> | null {
    let best: RouteMatch<Value> | null = null;
    for (const route of this.#candidates(this.#root, path, 0)) {
      if (route.method !== "*" && route.method !== method) continue;
      const parameters = matchRoute(route, path, ignoreCase);
      if (!parameters) continue;
      const order: number = best ? compareSpecificity(route, best.route) : 1;
      if (order > 0) best = { route, parameters, rival: null };
      else if (best && order === 0) best.rival = route;
    }
    return best;
  }

  #candidates(branch: Branch<Value> | undefined, path: string[], depth: number): Route<Value>[] {
    if (!branch) return [];
    const text = path[depth]?.toLowerCase();
    if (text === undefined) return [...branch.ending, ...branch.open];
    return [
      ...(text === "{}" ? [] : this.#candidates(branch.children.get(text), path, depth + 1)),
      ...this.#candidates(branch.children.get("{}"), path, depth + 1),
      ...branch.open,
    ];
  }
}
