import type { ControlScope } from "../../../kernel/control/scope.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { DAY } from "../../../kernel/model/time.ts";
import { type AccountUse, targetOf } from "../account.ts";
import { clientDocumentUrl } from "../links.ts";
import { clientAuthOf, clientInPolicy, type GatewayClient, registerGateway } from "../oauth/client.ts";
import type { Authority } from "../oauth/discovery.ts";
import type { TokenSource } from "../oauth/grant.ts";
import { UpstreamAuthFault } from "../oauth/transport.ts";
import { deleteSealed, getSealed, putSealed } from "./vault.ts";

/** A server that has forgotten a client tells only the browser, so no registration is shared for long. */
const SHARE_REGISTRATION_FOR = DAY;
const KEEP_ISSUER_FOR = 3650 * DAY;

const issuerSlot = (use: AccountUse): string => `issuer ${targetOf(use)}`;

/** A client of the policy belongs to the first issuer that accepted it. Its secret goes to no other. */
export function pinIssuer(control: ControlScope, use: AccountUse, { server }: TokenSource): void {
  if (use.credential.client_id)
    putSealed(control, issuerSlot(use), server.issuer, control.clock.now() + KEEP_ISSUER_FOR);
}

/** In the specification's order: the policy's client, a client ID metadata document, a registration. */
export async function tokenSourceFor(
  control: ControlScope,
  use: AccountUse,
  authority: Authority,
  origin: string,
): Promise<TokenSource> {
  const { server, resource, scope } = authority;
  const { name } = use.upstream;
  const configured = clientInPolicy(use.credential, server);
  if (configured) {
    const pinned = getSealed<string>(control, issuerSlot(use)) ?? server.issuer;
    if (pinned !== server.issuer)
      throw new UpstreamAuthFault(
        `"${name}" now names the issuer ${quoted(server.issuer)}, and the policy's client_id belongs to ${quoted(pinned)}. An admin must change it.`,
      );
    // A missing secret should show before the person has signed in at the upstream.
    clientAuthOf(control.env, configured);
    return { server, resource, client: configured };
  }
  const document = server.client_id_metadata_document_supported && clientDocumentUrl(origin, name);
  if (document) return { server, resource, client: { client_id: document, method: "none" } };

  const registration = `client ${hashJson([server.issuer, server.token_endpoint, origin, name, scope])}`;
  const kept = getSealed<GatewayClient>(control, registration);
  const client = kept ?? (await registerGateway(authority, origin, name));
  if (!kept) putSealed(control, registration, client, control.clock.now() + SHARE_REGISTRATION_FOR);
  return { server, resource, client, registration };
}

export function forgetRegistration(control: ControlScope, { registration, client }: TokenSource): void {
  if (registration && getSealed<GatewayClient>(control, registration)?.client_id === client.client_id)
    deleteSealed(control, registration);
}
