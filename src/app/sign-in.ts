import * as z from "zod";
import type { RequestContext } from "../kernel/context.ts";
import type { ControlSnapshot } from "../kernel/control/snapshot.ts";
import { type PolicyKeys, settingsOf } from "../kernel/model/policy/keys.ts";
import { duration, role, secretName, secureUrl } from "../kernel/model/policy/schema/common.ts";
import { DAY } from "../kernel/model/time.ts";

// The policy's `sign_in` block. Two features read it, and either builds without the other.

const oidcSchema = z.strictObject({
  issuer: secureUrl,
  client_id: z.string().min(1).max(500),
  secret: secretName.optional(),
  groups_claim: z.string().min(1).max(200).default("groups"),
  scope: z
    .string()
    .refine((scope) => scope.split(" ").includes("openid"), "must include openid")
    .optional(),
});

/** A browser handles these itself, so none of them leads to an app. */
export const BROWSER_SCHEME = /^(https?|wss?|ftp|file|data|blob|about|javascript|vbscript|view-source)$/;

const agentsSchema = z.strictObject({
  for_roles: z.array(role).min(1),
  reauthenticate: duration(366 * DAY).default(7 * DAY),
  app_schemes: z
    .array(
      z
        .string()
        .regex(/^[a-z][a-z0-9+.-]*$/, "must be a URL scheme such as cursor")
        .refine((scheme) => !BROWSER_SCHEME.test(scheme), "must be an app's own scheme"),
    )
    .default([]),
});

const signInSchema = z
  .strictObject({
    oidc: oidcSchema.optional(),
    roles: z.record(z.string().min(1).max(500), z.array(role)).default({}),
    agents: agentsSchema.optional(),
  })
  .refine(({ oidc, roles }) => !oidc || Object.keys(roles).length > 0, {
    path: ["roles"],
    message: "must name a group, since only members of these groups may sign in",
  });

export type SignInSettings = z.infer<typeof signInSchema>;
export type OidcSettings = z.infer<typeof oidcSchema>;
export type HostSettings = z.infer<typeof agentsSchema>;

/** Marks the keys that `countersign login` gets. */
export const CLI_KEY_LABEL = "countersign login";

export const signInKeys = { shape: { sign_in: signInSchema.optional() } } satisfies PolicyKeys;

export function signInSettings(snapshot: ControlSnapshot): SignInSettings | undefined {
  return snapshot.epoch === 0 ? undefined : settingsOf(snapshot.policy, signInKeys).sign_in;
}

/** Reads the isolate's snapshot for a stranger, and a newer one if that gives nothing. */
export async function readForStranger<Value>(
  { cache }: RequestContext,
  read: (snapshot: ControlSnapshot) => Value,
): Promise<Value> {
  return (cache.current.epoch > 0 && read(cache.current)) || read(await cache.reloadForStranger());
}
