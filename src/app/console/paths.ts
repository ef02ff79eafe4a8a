export const BASE = "/gate/console";

type Query = Record<string, string | number | boolean | null | undefined>;

/** A console address. `path` starts with a slash; absent and empty query values are left out. */
export function href(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    (value ?? "") === "" ? [] : [[name, String(value)]],
  );
  return `${BASE}${path === "/" ? "" : path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

function hrefBelow(folder: string): (id: string, rest?: string) => string {
  return (id, rest = "") => href(`/${folder}/${encodeURIComponent(id)}${rest}`);
}

export const actionHref = hrefBelow("actions");
export const receiptHref = hrefBelow("receipts");
/** An agent's, a person's or a verifier's page. */
export const principalHref = hrefBelow("principals");

export const killHref = hrefBelow("kill");

/** A standing grant is shown by the action that it was given with, whose id it shares. */
export const grantHref = (id: string): string => actionHref(id.replace(/^grant/, "act"));
