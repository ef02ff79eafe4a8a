import * as z from "zod";
import { writeCookie } from "../../../app/console/cookies.ts";
import { readFields, readForm } from "../../../app/console/input.ts";
import type { ConsoleRoute } from "../../../app/console/route.ts";
import type { RequestContext } from "../../../kernel/context.ts";
import { findPasskey } from "../../../kernel/control/passkeys.ts";
import { assertionProblem, assertionSchema, challengeFor } from "../../../kernel/model/passkey/assertion.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { openTicket, type Ticket } from "../../../kernel/model/token/ticket.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { LINK_ENDED } from "../control/enrolments.ts";
import type { LoginRequest } from "../control/logins.ts";
import { newChallenge, openChallenge } from "./challenge.ts";
import { passkeyAttestationSchema, registrationOptions, verifyRegistration } from "./registration.ts";

const ticket = z.string().max(4096);

/** A step that the page's script posts before anyone is signed in. It answers in JSON. */
function step<Body>(
  path: string,
  schema: z.ZodType<Body>,
  handle: (requestContext: RequestContext, body: Body) => Promise<Response | Refusal>,
): ConsoleRoute {
  return {
    method: "post",
    path,
    async answer(requestContext, { body }) {
      const typed = await readForm(body);
      const fields = isRefusal(typed) ? typed : readFields(typed, schema);
      return isRefusal(fields) ? fields : handle(requestContext, fields.value);
    },
  };
}

async function logIn(requestContext: RequestContext, request: LoginRequest): Promise<Response | Refusal> {
  const login = await askControl(requestContext.stubs, "openLogin", request);
  if (isRefusal(login)) return login;
  return Response.json({}, { headers: { "Set-Cookie": writeCookie(requestContext, "login", login) } });
}

const startSignIn = step("/sign-in/start", z.object({}), async (requestContext) => {
  const { ticket, nonce } = newChallenge(requestContext);
  return Response.json({ ticket, options: { challenge: challengeFor(`sign-in ${nonce}`) } });
});

const finishSignIn = step(
  "/sign-in/finish",
  assertionSchema.extend({ ticket }),
  async (requestContext, body) => {
    const challenge = openChallenge(requestContext, body.ticket);
    if (isRefusal(challenge)) return challenge;
    const found =
      findPasskey(requestContext.cache.current, body.credential_id) ??
      findPasskey(await requestContext.cache.reloadForStranger(), body.credential_id);
    if (!found)
      return refuse(
        "unknown_caller",
        "This passkey is not enrolled here. Ask an admin for an enrolment link.",
      );
    const problem = assertionProblem(body, found.passkey, challengeFor(`sign-in ${challenge.nonce}`));
    if (problem) return refuse("unknown_caller", `The passkey's answer ${problem}.`);
    return logIn(requestContext, { person: found.person, passkey: found.passkey.id, challenge });
  },
);

function openLink({ keyring, clock }: RequestContext, link: string): Ticket<"enrolment"> | null {
  return openTicket(keyring().macKeys, "enrolment", link, clock.now());
}

const startEnrolment = step(
  "/enrol/start",
  z.object({ link: ticket.default("") }),
  async (requestContext, body) => {
    const link = openLink(requestContext, body.link);
    if (!link || !(await askControl(requestContext.stubs, "isEnrolmentLinkOpen", link))) return LINK_ENDED;
    const { ticket, nonce } = newChallenge(requestContext);
    const options = registrationOptions(
      await requestContext.cache.reload(),
      link.person,
      challengeFor(`enrol ${nonce}`),
    );
    return Response.json({ ticket, options });
  },
);

const finishEnrolment = step(
  "/enrol/finish",
  passkeyAttestationSchema.extend({ ticket, link: ticket, label: z.string().trim().max(60).default("") }),
  async (requestContext, body) => {
    const link = openLink(requestContext, body.link);
    if (!link) return LINK_ENDED;
    const challenge = openChallenge(requestContext, body.ticket);
    if (isRefusal(challenge)) return challenge;
    const expected = { origin: requestContext.origin, challenge: challengeFor(`enrol ${challenge.nonce}`) };
    const credential = await verifyRegistration(body, expected);
    if (isRefusal(credential)) return credential;
    const enrolment = { ...link, credential, label: body.label || "Passkey" };
    const passkey = await askControl(requestContext.stubs, "enrolPasskey", enrolment);
    return isRefusal(passkey)
      ? passkey
      : logIn(requestContext, { person: link.person, passkey: passkey.id, challenge });
  },
);

export const ceremonyRoutes: ConsoleRoute[] = [startSignIn, finishSignIn, startEnrolment, finishEnrolment];
