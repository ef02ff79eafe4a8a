import { signInKeys } from "../../app/sign-in.ts";
import type { Feature } from "../../kernel/feature.ts";
import { oauthAuthenticator } from "./authenticator.ts";
import { oauthControl } from "./control/index.ts";
import { connectionEndpoints } from "./routes.ts";
import { oauthServer } from "./server.ts";
import { checkConnectedAgent } from "./standing.ts";

/** The OAuth authorization server, through which people connect MCP hosts and sign the CLI in. */
export const oauthFeature: Feature = {
  policyKeys: signInKeys,
  shard: () => ({ checkGrant: checkConnectedAgent }),
  control: oauthControl,
  authenticator: oauthAuthenticator,
  publicRoutes: oauthServer,
  routes: connectionEndpoints,
  console: async () => (await import("./pages/index.ts")).oauthConsole,
};
