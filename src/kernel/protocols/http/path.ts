import type { Operation } from "../../model/policy/operation.ts";
import { compareSpecificity, type RouteMatch } from "../../model/policy/routes.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";

const MAX_URL_LENGTH = 16 * 1024;

export interface PathAndQuery {
  path: string;
  /** Without the `?`. */
  query: string;
}

/** Splits without `URL`, which would resolve dot segments before anything could refuse them. */
export function rawPathAndQuery(url: string): PathAndQuery {
  const start = url.indexOf("/", url.indexOf("//") + 2);
  const mark = url.indexOf("?", start);
  return mark === -1
    ? { path: url.slice(start), query: "" }
    : { path: url.slice(start, mark), query: url.slice(mark + 1) };
}

function decodedSegments(path: string): string[] | Refusal {
  try {
    return path.slice(1).split("/").map(decodeURIComponent);
  } catch {
    return refuse("bad_request", "The path has a % that is not part of a UTF-8 escape. Write it as %25.");
  }
}

/** Decodes the escapes of ASCII characters, and never fails. */
export function decodeAscii(text: string): string {
  return text.replace(/%([2-7][0-9a-f])/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}

const withoutMatrix = (segment: string): string => segment.replace(/;.*/s, "");
const splitAgain = (segment: string): string[] => segment.split(/[/\\]/);

function pathFault(path: string): Refusal | null {
  if (path !== "" && !path.startsWith("/")) return refuse("bad_request", 'The path must start with "/".');
  if (/[?#]/.test(path))
    return refuse("bad_request", 'The path has a "?" or "#". Give the query apart from it.');
  const ambiguous = (what: string): Refusal =>
    refuse("ambiguous_request", `The path has ${what}, which servers read in different ways.`);
  if (path.includes("//")) return ambiguous('an empty segment ("//")');
  if (path.includes("\\")) return ambiguous("a backslash");
  const segments = decodedSegments(path);
  if (isRefusal(segments)) return segments;
  if (segments.some((segment) => /\p{Cc}/u.test(segment))) return ambiguous("a control character");
  const pieces = segments.map(decodeAscii).flatMap(splitAgain).map(withoutMatrix);
  return pieces.some((piece) => /^\.\.? *$/.test(piece)) ? ambiguous('a "." or ".." segment') : null;
}

/** The path and query exactly as `fetch` will send them. */
export function forwardedPath({ baseUrl }: Upstream, { path, query }: PathAndQuery): PathAndQuery | Refusal {
  if (path.length + query.length > MAX_URL_LENGTH) {
    return refuse("too_large", `The path and query are longer than ${MAX_URL_LENGTH} characters.`);
  }
  if (/[#\p{Cc}]/u.test(query)) {
    return refuse("bad_request", 'The query has a "#" or a control character. Percent-encode it.');
  }
  const fault = pathFault(path);
  if (fault) return fault;
  // The final "?" or "#" keeps the parser from trimming spaces off the end.
  const url = new URL(`${baseUrl}${path}?${query}#`);
  return { path: `${url.origin}${url.pathname}`.slice(baseUrl.length), query: url.search.slice(1) };
}

/** What common servers do to a path before they route it. */
const LENIENCIES: ((segments: string[]) => string[])[] = [
  (segments) => segments.map(decodeAscii),
  (segments) => segments.flatMap(splitAgain),
  (segments) => segments.map(withoutMatrix),
  (segments) => segments.map((segment) => segment.trim()).filter((segment) => segment !== ""),
];

/** The path under every combination of leniencies that changes it, and as it stands. */
function readingsOf(segments: string[]): string[][] {
  let readings = [segments];
  for (const loosen of LENIENCIES) {
    const loosened = readings.flatMap((reading) => {
      const other = loosen(reading);
      const same = other.length === reading.length && other.every((text, index) => text === reading[index]);
      return same ? [] : [other];
    });
    readings = [...readings, ...loosened];
  }
  return readings;
}

/** With `a%2Fb` split in two, the same route could give its parameters other values. */
function shiftsParameters(
  { routes }: Upstream,
  method: string,
  segments: string[],
  match: RouteMatch<Operation>,
): boolean {
  if (!segments.some((segment) => segment.includes("/"))) return false;
  const other = routes.match(method, segments.join("/").split("/"));
  return (
    other?.route === match.route && JSON.stringify(other.parameters) !== JSON.stringify(match.parameters)
  );
}

/** Finds the operation, and refuses a path that the upstream could take for another one. */
export function matchOperation(
  upstream: Upstream,
  method: string,
  path: string,
): RouteMatch<Operation> | Refusal | null {
  const { routes } = upstream;
  const segments = decodedSegments(path);
  if (isRefusal(segments)) return segments;
  const match = routes.match(method, segments);
  if (!match) return null;
  if (shiftsParameters(upstream, method, segments, match)) {
    return refuse(
      "ambiguous_request",
      `A "%2F" in the path gives ${match.route.value.name} two sets of parameters.`,
    );
  }
  const methods = method === "HEAD" && match.route.method === "*" ? [method, "GET"] : [method];
  const others = readingsOf(segments)
    .flatMap((reading) => methods.map((one) => routes.match(one, reading, true)))
    .flatMap((other) => [other?.route, other?.rival]);
  const rival = [match.rival, ...others].find(
    (route) => route && route.value !== match.route.value && compareSpecificity(route, match.route) >= 0,
  );
  if (!rival) return match;
  return refuse(
    "ambiguous_request",
    `The upstream could read this path as ${match.route.value.name} or as ${rival.value.name}. Spell it as the policy does.`,
  );
}
