import * as z from "zod";
import { secretHeadersSchema } from "../../app/posting.ts";
import { type PolicyKeys, settingsOf } from "../../kernel/model/policy/keys.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { secureUrl } from "../../kernel/model/policy/schema/common.ts";

export const SIGNALS = ["traces", "logs"] as const;
export type Signal = (typeof SIGNALS)[number];

const otlpSchema = z.strictObject({
  url: secureUrl
    .refine(
      (url) => !/\/v1\/(traces|logs)\/*$/.test(url),
      "must end before /v1/traces or /v1/logs, which the gateway adds",
    )
    .transform((url) => url.replace(/\/+$/, "")),
  headers: secretHeadersSchema.optional(),
  signals: z
    .array(z.enum(SIGNALS))
    .min(1)
    .default([...SIGNALS]),
});

export type Collector = z.infer<typeof otlpSchema>;

export const telemetryKeys = {
  shape: { telemetry: z.strictObject({ otlp: otlpSchema.optional() }).optional() },
} satisfies PolicyKeys;

export function collectorOf(policy: Policy): Collector | undefined {
  return settingsOf(policy, telemetryKeys).telemetry?.otlp;
}
