import { createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey, jwtVerify } from "jose";
import * as z from "zod";
import type { RequestContext } from "../../../kernel/context.ts";
import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import type { Credentials } from "../../../kernel/identify.ts";
import { settingsOf } from "../../../kernel/model/policy/keys.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import { foldEmail } from "../oidc/claims.ts";
import type { AccessSettings } from "../policy-keys.ts";
import { loginKeys } from "../policy-keys.ts";

export const ACCESS_HEADER = "cf-access-jwt-assertion";

/** A service token passes the same signature check, with an empty `sub`, a `common_name` and no address. */
const personSchema = z.object({
  sub: z.string().min(1),
  email: z.string().min(1),
  common_name: z.never().optional(),
});

const NOT_SET_UP = refuse("unknown_caller", "Company sign-in is not set up in this gateway's policy.");

/** The cached signing keys of each Access team, by its issuer. */
export type KeySets = Map<string, JWTVerifyGetKey>;

function settingsIn(snapshot: ControlSnapshot): AccessSettings | undefined {
  return snapshot.epoch === 0 ? undefined : settingsOf(snapshot.policy, loginKeys).console.access;
}

async function verifiedEmail(
  { clock }: RequestContext,
  keySets: KeySets,
  jwt: string,
  settings: AccessSettings | undefined,
): Promise<string | Refusal> {
  if (!settings) return NOT_SET_UP;
  const keys =
    keySets.get(settings.issuer) ??
    createRemoteJWKSet(new URL("/cdn-cgi/access/certs", settings.issuer), {
      // A cached copy would lack a new key, and still vouch for one that was withdrawn.
      [customFetch]: (url, init) => fetch(url, { ...init, cache: "no-store" }),
    });
  keySets.set(settings.issuer, keys);
  try {
    const currentDate = new Date(clock.now());
    const options = { ...settings, algorithms: ["RS256"], requiredClaims: ["exp"], currentDate };
    const person = personSchema.safeParse((await jwtVerify(jwt, keys, options)).payload).data;
    return person
      ? foldEmail(person.email)
      : refuse("unknown_caller", "A service token is not a person, and cannot use the console.");
  } catch (error) {
    if (!(error instanceof errors.JOSEError)) logFault("access.keys", error);
    const cause = error instanceof errors.JOSEError ? error.message : "its keys could not be fetched";
    return refuse("unknown_caller", `The company sign-in could not be verified: ${cause}.`);
  }
}

/** Cloudflare Access vouches for an address. The person who has it must be registered here. */
export async function accessCredentials(
  requestContext: RequestContext,
  keySets: KeySets,
  jwt: string,
): Promise<Credentials | Refusal> {
  let settings = settingsIn(requestContext.cache.current);
  let email = await verifiedEmail(requestContext, keySets, jwt, settings);
  if (isRefusal(email)) {
    const newer = settingsIn(await requestContext.cache.reloadForStranger());
    if (newer !== settings)
      [settings, email] = [newer, await verifiedEmail(requestContext, keySets, jwt, newer)];
  }
  if (isRefusal(email)) return email;
  const address = email;
  const holderIn = ({ principals }: ControlSnapshot) =>
    [...principals.values()].find((one) => one.active && one.kind === "person" && one.email === address);
  if (!holderIn(requestContext.cache.current)) await requestContext.cache.reloadForStranger();
  return {
    epoch: 0,
    identify(snapshot) {
      const current = settingsIn(snapshot);
      if (current?.issuer !== settings?.issuer || current?.audience !== settings?.audience) return NOT_SET_UP;
      const caller = holderIn(snapshot);
      return caller
        ? { caller, key: null }
        : refuse("unknown_caller", `No active person here has the address ${quoted(address)}.`);
    },
  };
}
