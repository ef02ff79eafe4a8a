import type { Feature } from "../../kernel/feature.ts";
import { loginControl } from "./control/index.ts";
import { loginKeys } from "./policy-keys.ts";
import { enrolmentEndpoints } from "./routes.ts";

/** Signing in to the console, by passkey, an OIDC provider or Cloudflare Access. */
export const loginFeature: Feature = {
  policyKeys: loginKeys,
  control: loginControl,
  routes: enrolmentEndpoints,
  console: async () => (await import("./pages/index.ts")).loginConsole(),
};
