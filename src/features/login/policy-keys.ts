import * as z from "zod";
import { signInKeys } from "../../app/sign-in.ts";
import type { PolicyKeys } from "../../kernel/model/policy/keys.ts";
import { secureUrl } from "../../kernel/model/policy/schema/common.ts";

const accessSchema = z.strictObject({
  issuer: secureUrl
    .refine((url) => URL.parse(url)?.pathname === "/", "must be like https://TEAM.cloudflareaccess.com")
    .transform((url) => new URL(url).origin),
  audience: z.string().regex(/^[\w-]{1,200}$/, "must be the Access application's AUD tag"),
});

export type AccessSettings = z.infer<typeof accessSchema>;

export const loginKeys = {
  shape: { ...signInKeys.shape, console: z.strictObject({ access: accessSchema.optional() }).default({}) },
} satisfies PolicyKeys;
