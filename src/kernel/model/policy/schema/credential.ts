import * as z from "zod";
import { secretName, secureUrl, secureUrlWithQuery } from "./common.ts";

const headerName = z
  .string()
  .regex(/^[\w-]+$/, "must be a header's name")
  .toLowerCase();

const oauthClient = {
  token_url: secureUrl,
  client_id: z.string().min(1).max(500),
  /** Where the token endpoint wants the client's id and secret. */
  client_auth: z.enum(["basic", "body"]).default("basic"),
};

export const credentialSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("bearer"), secret: secretName }),
  // Without `username`, the secret is the whole `user:password`, or a user name alone.
  z.strictObject({
    type: z.literal("basic"),
    secret: secretName,
    username: z
      .string()
      .regex(/^[^:]*$/)
      .optional(),
  }),
  z.strictObject({
    type: z.literal("header"),
    secret: secretName,
    name: headerName,
    prefix: z
      .string()
      .regex(/^[ -~]*$/)
      .default(""),
  }),
  z.strictObject({
    type: z.literal("query"),
    secret: secretName,
    name: z.string().regex(/^[\w.-]+$/, "must be a query parameter's name"),
  }),
  z.strictObject({
    type: z.literal("oauth_client_credentials"),
    ...oauthClient,
    secret: secretName,
    scope: z.string().min(1).optional(),
    audience: z.string().min(1).optional(),
  }),
  z.strictObject({
    type: z.literal("aws_sigv4"),
    key_id: secretName,
    secret: secretName,
    session_token: secretName.optional(),
    region: z.string().regex(/^[\w-]+$/, "must be a region such as eu-west-1"),
    service: z.string().regex(/^[\w.-]+$/, "must be a service's signing name, such as s3"),
  }),
  // Each person's own account. An MCP server's endpoints are discovered.
  z.strictObject({
    type: z.literal("oauth_user"),
    authorize_url: secureUrlWithQuery.optional(),
    token_url: secureUrl.optional(),
    /** Says whose account a token is for, as `sub` or `id`. */
    userinfo_url: secureUrlWithQuery.optional(),
    client_id: oauthClient.client_id.optional(),
    client_auth: oauthClient.client_auth,
    secret: secretName.optional(),
    scope: z.string().min(1).optional(),
  }),
  // `secret` is the client's, which a public client does not have.
  z.strictObject({
    type: z.literal("oauth_refresh_token"),
    ...oauthClient,
    secret: secretName.optional(),
    refresh_token: secretName,
  }),
]);

export type Credential = z.infer<typeof credentialSchema>;
export type OAuthCredential = Extract<Credential, { token_url: string }>;

export type UserCredential = Extract<Credential, { type: "oauth_user" }>;
