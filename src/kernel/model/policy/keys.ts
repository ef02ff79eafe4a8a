import type * as z from "zod";
import type { Policy } from "./policy.ts";
import type { Location, Report } from "./yaml-file.ts";

/** Keys of rules and operations that the kernel records, and only a feature enforces. */
export type DelegatedKey = "reviewers" | "monitor" | "slack" | "pin";

/** What a feature adds to the policy file. */
export interface PolicyKeys<Shape extends z.ZodRawShape = z.ZodRawShape> {
  /** Its top-level keys. */
  shape: Shape;
  /** Without the feature, a policy that has one of these does not load. */
  enforces?: DelegatedKey[];
  /** Reports the mistakes that lie between its keys and the rest of the policy. */
  check?(policy: Policy, report: Report): void;
}

/** A feature's own keys, from a policy that was loaded with them. */
export function settingsOf<Shape extends z.ZodRawShape>(
  policy: Policy,
  _keys: PolicyKeys<Shape>,
): z.output<z.ZodObject<Shape>> {
  const settings: object = policy.settings;
  return settings as z.output<z.ZodObject<Shape>>;
}

/** A key that nothing enforces would look like protection and give none. */
export function reportUnenforced({ settings }: Policy, features: PolicyKeys[], report: Report): void {
  const check = (key: DelegatedKey, value: unknown, at: Location): void => {
    if (value !== undefined && !features.some(({ enforces }) => enforces?.includes(key)))
      report([...at, key], "is enforced by a feature that this build does not have");
  };
  for (const [index, rule] of settings.rules.entries())
    for (const key of ["reviewers", "monitor", "slack"] as const) check(key, rule[key], ["rules", index]);
  for (const [name, upstream] of Object.entries(settings.upstreams)) {
    if (upstream.protocol !== "mcp") continue;
    for (const [tool, { pin }] of Object.entries(upstream.operations))
      check("pin", pin, ["upstreams", name, "operations", tool]);
  }
}
