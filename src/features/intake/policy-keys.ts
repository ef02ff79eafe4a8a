import * as z from "zod";
import type { PolicyKeys } from "../../kernel/model/policy/keys.ts";
import { duration, secretName, secureUrl } from "../../kernel/model/policy/schema/common.ts";
import { SECOND } from "../../kernel/model/time.ts";

const modelSchema = z.strictObject({
  url: secureUrl.describe("An OpenAI-compatible base URL, without /chat/completions."),
  name: z.string().min(1).max(200),
  secret: secretName.optional(),
  timeout: duration(25 * SECOND).default(10 * SECOND),
});

export type ModelSettings = z.infer<typeof modelSchema>;

export const intakeKeys = {
  shape: { intake: z.strictObject({ model: modelSchema.optional() }).default({}) },
} satisfies PolicyKeys;
