import * as z from "zod";
import { assertionProblem, assertionSchema, challengeFor } from "../../core/passkey/assertion.ts";
import { isRefusal, type Refusal, refuse } from "../../core/refusal.ts";
import { openTicket, type Ticket } from "../../core/token/ticket.ts";
import type { Arrival } from "../../gate/visit.ts";
import { LINK_ENDED } from "../../state/control/login/enrolments.ts";
import type { LoginRequest } from "../../state/control/login/logins.ts";
import { findPasskey } from "../../state/control/login/passkeys.ts";
import { keyringOf } from "../../state/keyring.ts";
import { askControl } from "../../state/links.ts";
import { writeCookie } from "../cookies.ts";
import { readForm } from "../input.ts";
import type { ConsoleRoute } from "../route.ts";
import { newChallenge, openChallenge } from "./challenge.ts";
import { directoryForStranger } from "./directory.ts";
import { attestationSchema, registrationOptions, verifyRegistration } from "./registration.ts";

const ticket = z.string().max(4096);

/** A step that the page's script posts before anyone is signed in. It answers in JSON. */
function step<Body>(
  path: string,
  schema: z.ZodType<Body>,
  handle: (arrival: Arrival, body: Body) => Promise<Response | Refusal>,
): ConsoleRoute {
  return {
    method: "post",
    path,
    async answer(arrival, { body }) {
      const fields = await readForm(body, schema);
      return isRefusal(fields) ? fields : handle(arrival, fields.value);
    },
  };
}

async function logIn(arrival: Arrival, request: LoginRequest): Promise<Response | Refusal> {
  const login = await askControl(arrival.links, "openLogin", request);
  if (isRefusal(login)) return login;
  return Response.json({}, { headers: { "Set-Cookie": writeCookie(arrival, "login", login) } });
}

const startSignIn = step("/sign-in/start", z.object({}), async (arrival) => {
  const { ticket, nonce } = newChallenge(arrival);
  return Response.json({ ticket, options: { challenge: challengeFor(`sign-in ${nonce}`) } });
});

const finishSignIn = step("/sign-in/finish", assertionSchema.extend({ ticket }), async (arrival, body) => {
  const challenge = openChallenge(arrival, body.ticket);
  if (isRefusal(challenge)) return challenge;
  const found =
    findPasskey(arrival.cache.current, body.credential_id) ??
    findPasskey(await directoryForStranger(arrival), body.credential_id);
  if (!found)
    return refuse("unknown_caller", "This passkey is not enrolled here. Ask an admin for an enrolment link.");
  const problem = assertionProblem(body, found.passkey, challengeFor(`sign-in ${challenge.nonce}`));
  if (problem) return refuse("unknown_caller", `The passkey's answer ${problem}.`);
  return logIn(arrival, { person: found.person, passkey: found.passkey.id, challenge });
});

function openLink({ env, clock }: Arrival, link: string): Ticket<"enrolment"> | null {
  return openTicket(keyringOf(env).macKeys, "enrolment", link, clock.now());
}

const startEnrolment = step("/enrol/start", z.object({ link: ticket.default("") }), async (arrival, body) => {
  const link = openLink(arrival, body.link);
  if (!link || !(await askControl(arrival.links, "isEnrolmentLinkOpen", link))) return LINK_ENDED;
  const { ticket, nonce } = newChallenge(arrival);
  const options = registrationOptions(
    await arrival.cache.reload(),
    link.person,
    challengeFor(`enrol ${nonce}`),
  );
  return Response.json({ ticket, options });
});

const finishEnrolment = step(
  "/enrol/finish",
  attestationSchema.extend({ ticket, link: ticket, label: z.string().trim().max(60).default("") }),
  async (arrival, body) => {
    const link = openLink(arrival, body.link);
    if (!link) return LINK_ENDED;
    const challenge = openChallenge(arrival, body.ticket);
    if (isRefusal(challenge)) return challenge;
    const expected = { origin: arrival.origin, challenge: challengeFor(`enrol ${challenge.nonce}`) };
    const credential = await verifyRegistration(body, expected);
    if (isRefusal(credential)) return credential;
    const enrolment = { ...link, credential, label: body.label || "Passkey" };
    const passkey = await askControl(arrival.links, "enrolPasskey", enrolment);
    return isRefusal(passkey)
      ? passkey
      : logIn(arrival, { person: link.person, passkey: passkey.id, challenge });
  },
);

export const ceremonyRoutes: ConsoleRoute[] = [startSignIn, finishSignIn, startEnrolment, finishEnrolment];
