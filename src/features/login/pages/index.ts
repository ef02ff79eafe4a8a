import { z } from "zod";
import type { ConsolePart } from "../../../app/feature.ts";
import { oidcRoutes } from "../oidc/routes.ts";
import type { KeySets } from "./access.ts";
import { ceremonyRoutes } from "./ceremonies.ts";
import { asPerson } from "./login.ts";
import { loginRoutes } from "./pages.tsx";
import { passkeyRoutes, passkeysCard, showEnrolmentLink } from "./passkeys.tsx";
import { passkeyScript } from "./script.ts";
import { signInPage } from "./sign-in.tsx";
import { verifyVote, voteChallenge } from "./votes.ts";

export function loginConsole(): ConsolePart {
  const keySets: KeySets = new Map();
  return {
    routes: [...loginRoutes, ...ceremonyRoutes, ...oidcRoutes(), ...passkeyRoutes, voteChallenge],
    script: passkeyScript,
    panels: { principal: passkeysCard },
    collectors: {
      "gate.enrolment.issue": (context, input) =>
        showEnrolmentLink(context, z.object({ id: z.string() }).parse(input).id),
    },
    signIn: { asPerson: (...args) => asPerson(keySets, ...args), page: signInPage, verifyVote },
  };
}
