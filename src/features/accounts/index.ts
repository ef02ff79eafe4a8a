import { askChange } from "../../app/changes.ts";
import type { Feature } from "../../kernel/feature.ts";
import { accountsControl } from "./control/index.ts";
import { accountEndpoints, clientDocumentRoutes } from "./routes.ts";
import { AccountTokens } from "./user-accounts.ts";

/** Each person's own account at an upstream: the credential type `oauth_user`. */
export const accountsFeature: Feature = {
  control: accountsControl,
  userAccounts: () => new AccountTokens(),
  eraseRecord: (context, id, reason) =>
    id.startsWith("acct_") ? askChange(context, "endAccount", { id, reason }) : null,
  routes: accountEndpoints,
  publicRoutes: clientDocumentRoutes,
  console: async () => (await import("./pages/index.ts")).accountsConsole,
};
