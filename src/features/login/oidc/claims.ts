import * as z from "zod";
import type { OidcSettings } from "../../../app/sign-in.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";

/** What an identity provider has said of the person who signed in there. */
export interface ProviderAccount {
  issuer: string;
  subject: string;
  /** Only one that the provider has verified. */
  email: string | null;
  /** What they call themselves. It proves nothing. */
  nickname: string;
  groups: string[];
}

export type ProviderClaims = Record<string, unknown>;

const recordSchema = z.record(z.string(), z.unknown());
const groupsSchema = z.union([z.string().transform((one) => [one]), z.array(z.string())]).nullish();

/** One spelling, with or without the final slash of a bare host. */
export function issuerOf({ issuer }: OidcSettings): string {
  return new URL(issuer).href;
}

/** Only ASCII is folded: `toLowerCase` would turn the Kelvin sign into someone else's "k". */
export function foldEmail(email: string): string {
  return email.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** A claim by its whole name, which may be a URL, or else by a path such as `realm_access.roles`. */
export function claimAt(claims: ProviderClaims, name: string): unknown {
  const path = Object.hasOwn(claims, name) ? [name] : name.split(".");
  return path.reduce<unknown>((value, key) => recordSchema.safeParse(value).data?.[key], claims);
}

/** Undefined where the provider does not say. Entra has a claim of its own for it. */
export function emailProof({ email_verified, xms_edov }: ProviderClaims): unknown {
  return email_verified ?? xms_edov;
}

function verifiedEmail(claims: ProviderClaims): string | null {
  const { email } = claims;
  // Some providers send the boolean as text.
  const isVerified = emailProof(claims) === true || emailProof(claims) === "true";
  return isVerified && typeof email === "string" && /^[^\s@]{1,64}@[^\s@]{1,189}$/.test(email)
    ? foldEmail(email)
    : null;
}

/** `sources` are the ID token's claims, then the UserInfo endpoint's. An address and its proof come from one. */
export function readAccount(
  settings: OidcSettings,
  subject: string,
  sources: ProviderClaims[],
): ProviderAccount | Refusal {
  const first = (read: (claims: ProviderClaims) => unknown): unknown =>
    sources.map(read).find((value) => value !== undefined);
  const { groups_claim } = settings;
  const email = sources.map(verifiedEmail).find(Boolean) ?? null;
  const listed = groups_claim === "email" ? email : first((claims) => claimAt(claims, groups_claim));
  const groups = groupsSchema.safeParse(listed);
  if (!groups.success)
    return refuse("forbidden", `The identity provider's claim ${groups_claim} is not a list of names.`);
  // Groups that are only pointed to are unknown, which is not the same as none.
  if (!groups.data && first(({ _claim_names }) => recordSchema.safeParse(_claim_names).data?.[groups_claim]))
    return refuse(
      "forbidden",
      "The identity provider left out your groups, as some do when there are many. Have it send only those assigned to this application.",
    );
  const nickname = first(({ preferred_username }) => preferred_username) ?? first((claims) => claims.email);
  return {
    issuer: issuerOf(settings),
    subject,
    email,
    nickname: typeof nickname === "string" ? nickname : subject,
    groups: groups.data ?? [],
  };
}
