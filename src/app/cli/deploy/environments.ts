import type { Unstable_RawEnvironment as Environment, Unstable_RawConfig as RawConfig } from "wrangler";
import { wrongUse } from "../failure.ts";

export const CONFIG = "wrangler.toml";

export function databaseOf({
  d1_databases,
}: Environment): NonNullable<Environment["d1_databases"]>[number] | undefined {
  return d1_databases?.find(({ binding }) => binding === "DB");
}

export function bucketOf({ r2_buckets }: Environment): string | undefined {
  return r2_buckets?.find(({ binding }) => binding === "BUCKET")?.bucket_name;
}

/** As wrangler reads it: an environment inherits settings and routes, and no binding or variable. */
export function environmentOf(config: RawConfig, name: string | undefined): Environment {
  if (name === undefined) return config;
  const { compatibility_flags, observability, route, routes } = config;
  return {
    name: `${config.name}-${name}`,
    compatibility_flags,
    observability,
    route,
    routes,
    ...config.env?.[name],
  };
}

/** A new environment's section. It has no route and no `UPSTREAM_` binding, since the top level's lead to production. */
export function newSection(config: RawConfig, name: string): { text: string; environment: Environment } {
  const own = (base: unknown): string => `${base ?? config.name}-${name}`;
  const vars = { GATEWAY: own(config.vars?.GATEWAY), SHARDS: String(config.vars?.SHARDS ?? 4) };
  const { database_name, migrations_dir = "migrations" } = databaseOf(config) ?? {};
  const database = { binding: "DB", database_name: own(database_name), migrations_dir };
  const bucket = { binding: "BUCKET", bucket_name: own(bucketOf(config)) };
  const objects = (config.durable_objects?.bindings ?? []).filter(({ script_name }) => !script_name);
  const table = (header: string, members: object): string =>
    [header, ...Object.entries(members).map(([key, value]) => `${key} = ${JSON.stringify(value)}`)].join(
      "\n",
    );
  const tables = [
    table(`[env.${name}]`, { workers_dev: true, routes: [] }),
    table(`[env.${name}.vars]`, vars),
    ...objects.map((binding) => table(`[[env.${name}.durable_objects.bindings]]`, binding)),
    table(`[[env.${name}.d1_databases]]`, database),
    table(`[[env.${name}.r2_buckets]]`, bucket),
  ];
  return {
    text: `\n\n# For \`countersign deploy --env ${name}\`. It inherits no binding or variable from above.\n${tables.join("\n\n")}\n`,
    environment: {
      routes: [],
      vars,
      durable_objects: { bindings: objects },
      d1_databases: [database],
      r2_buckets: [bucket],
    },
  };
}

/** What no two gateways may have in common. */
function belongingsOf(environment: Environment): string[] {
  const { name, vars, route, routes = route ? [route] : [], durable_objects } = environment;
  const { database_name, database_id } = databaseOf(environment) ?? {};
  const named = (what: string, value: unknown): string[] => (value ? [`${what} "${value}"`] : []);
  return [
    ...named("the Worker", name),
    ...(durable_objects?.bindings ?? []).flatMap(({ script_name }) => named("the Worker", script_name)),
    ...named("the GATEWAY", vars?.GATEWAY),
    ...[database_name, database_id].flatMap((one) => named("the D1 database", one)),
    ...named("the R2 bucket", bucketOf(environment)),
    ...routes.flatMap((one) => named("the route", typeof one === "string" ? one : one.pattern)),
  ];
}

/** Two gateways on one database or bucket would overwrite each other's index and archive. */
export function checkApart(config: RawConfig, name: string | undefined): void {
  const label = (one: string | undefined): string => (one === undefined ? "the top level" : `[env.${one}]`);
  const own = belongingsOf(environmentOf(config, name));
  for (const other of [undefined, ...Object.keys(config.env ?? {})].filter((one) => one !== name)) {
    const shared = belongingsOf(environmentOf(config, other)).filter((one) => own.includes(one));
    const advice = shared.some((one) => one.startsWith("the route"))
      ? " An environment without routes inherits them: write routes = []."
      : "";
    if (shared.length > 0)
      throw wrongUse(
        `In ${CONFIG}, ${label(name)} shares ${[...new Set(shared)].join(" and ")} with ${label(other)}. Give each its own.${advice}`,
      );
  }
}
