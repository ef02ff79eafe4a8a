import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import { errorMessage } from "../../kernel/model/text.ts";
import { Failure, wrongUse } from "./failure.ts";
import { readJsonFile } from "./files.ts";
import { type Columns, moreHint, show, table } from "./output.ts";
import { loginsFile, type SavedLogin, savedLogins } from "./saved-logins.ts";

export const DEFAULT_DIR = ".countersign";

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export type QueryValues = Record<string, string | number | boolean | undefined>;

/** The gateway's own refusal. */
export class Refused extends Failure {
  readonly code: string;
  readonly detail: string;
  /** The kill that stands in the way, if one does. */
  readonly killId: string | undefined;

  constructor(body: { detail: string; error: { code: string; kill_id?: string } }) {
    super(`${body.error.code}: ${body.detail}`, 1, body);
    this.code = body.error.code;
    this.detail = body.detail;
    this.killId = body.error.kill_id;
  }
}

/** A path with each value escaped, as in route`/actions/${id}`. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function withQuery(path: string, query: QueryValues): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** The JSON API, as one principal. Every refusal is thrown as `Refused`. */
export class Client {
  readonly url: string;
  readonly #key: string;

  constructor(url: string, key: string) {
    this.url = url.replace(/\/+$/, "");
    this.#key = key;
  }

  /** `path` is from the gateway's root. An upstream's own error is returned, not thrown. */
  async fetch(
    path: string,
    init: { method?: string; headers?: Record<string, string>; body?: string } = {},
  ): Promise<Response> {
    const headers = { ...init.headers, Authorization: `Bearer ${this.#key}` };
    const response = await fetch(this.url + path, { ...init, headers, redirect: "manual" }).catch((error) => {
      throw new Failure(`Cannot reach the gateway at ${this.url}: ${errorMessage(error.cause ?? error)}`);
    });
    if (response.headers.has("countersign-refusal") && !response.ok) throw new Refused(await response.json());
    if (response.ok || response.headers.has("countersign-receipt")) return response;
    throw new Failure(`${this.url} answered ${response.status}, and not as a Countersign gateway would.`);
  }

  /** `path` is below `/gate/v1`. */
  async send<Reply>(
    method: string,
    path: string,
    body?: unknown,
    headers: Record<string, string> = {},
  ): Promise<Reply> {
    const init = {
      method,
      headers: { "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body),
    };
    return parseOwnJson(await (await this.fetch(`/gate/v1${path}`, init)).text());
  }

  get<Reply>(path: string, query: QueryValues = {}): Promise<Reply> {
    return this.send("GET", withQuery(path, query));
  }

  post<Reply>(path: string, body: unknown = {}): Promise<Reply> {
    return this.send("POST", path, body);
  }

  async jwks(): Promise<unknown> {
    return (await this.fetch("/.well-known/jwks.json")).json();
  }

  /** With `replaces`, only if that is still the active policy's hash. */
  putPolicy(text: string, replaces?: string): Promise<Response> {
    const headers = { "Content-Type": "application/yaml", ...(replaces && { "If-Match": `"${replaces}"` }) };
    return this.fetch("/gate/v1/policy", { method: "PUT", headers, body: text });
  }
}

const NO_GATEWAY = wrongUse(
  "No gateway is named. Set COUNTERSIGN_URL and COUNTERSIGN_KEY, run `countersign login URL`, or run `countersign dev` in this folder.",
);

const devFileSchema = z.object({ url: z.string(), admin_key: z.string() });

export interface NamedGateway {
  url: string;
  /** Set for the local gateway. */
  adminKey: string | undefined;
  /** Where its login is kept, and the one that is there. */
  file: string;
  login: SavedLogin | undefined;
}

/** The gateway that is given or that `COUNTERSIGN_URL` names, else the local one, else that of the last login. */
export function findGateway(given?: string): NamedGateway {
  const { COUNTERSIGN_URL, COUNTERSIGN_DIR } = process.env;
  const dir = COUNTERSIGN_DIR || DEFAULT_DIR;
  const path = join(dir, "dev.json");
  const local = existsSync(path) ? readJsonFile(path, devFileSchema, "a dev.json") : null;
  const named = given || COUNTERSIGN_URL || local?.url || savedLogins(loginsFile())[0]?.url;
  if (!named) throw NO_GATEWAY;
  const url = checkedUrl(named);
  // The local admin key goes to the local gateway only.
  const adminKey = url === local?.url ? local.admin_key : undefined;
  const file = loginsFile(adminKey && dir);
  return { url, adminKey, file, login: savedLogins(file).find((one) => one.url === url) };
}

function checkedUrl(url: string): string {
  if (!/^https?:\/\/\S+$/.test(url)) throw wrongUse("COUNTERSIGN_URL must start with https:// or http://.");
  return url.replace(/\/+$/, "");
}

function keptKey({ url, adminKey, login }: NamedGateway): string {
  if (login && Date.parse(login.expires_at) <= Date.now())
    throw new Failure(`Your login to ${url} has ended. Run countersign login, or logout.`);
  const key = login?.key ?? adminKey;
  if (!key) throw wrongUse(`Set COUNTERSIGN_KEY to your key for ${url}, or run countersign login.`);
  return key;
}

/** Acts with `COUNTERSIGN_KEY`, else as whoever has logged in, else as the local gateway's admin. */
export function connect(): Client {
  const { COUNTERSIGN_URL } = process.env;
  const key = process.env.COUNTERSIGN_KEY?.trim();
  if (!key) {
    const gateway = findGateway();
    return new Client(gateway.url, keptKey(gateway));
  }
  if (!/^\w+$/.test(key)) throw wrongUse("COUNTERSIGN_KEY has characters that no key has. Copy it again.");
  if (COUNTERSIGN_URL) return new Client(checkedUrl(COUNTERSIGN_URL), key);
  const { url, adminKey } = findGateway();
  // The key may be another gateway's than the last login's.
  if (!adminKey) throw NO_GATEWAY;
  return new Client(url, key);
}

/** Prints one page of a list as a table. */
export async function showList<Row>(
  path: string,
  columns: Columns<Row>,
  empty: string,
  query: object = {},
): Promise<void> {
  const page = await connect().get<Page<Row>>(path, { ...query });
  show(page, () => table(page.items, columns, empty) + moreHint(page.next));
}
