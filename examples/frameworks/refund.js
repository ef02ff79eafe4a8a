// The tool that the three examples share, and what their scripted models ask for.
import { z } from "zod";

export const description = "Refund a charge. The amount is in cents.";
export const schema = z.object({ charge: z.string(), amount: z.int() });

export function refundRequest({ charge, amount }) {
  return {
    upstream: "stripe",
    method: "POST",
    path: "/v1/refunds",
    headers: { "content-type": "application/x-www-form-urlencoded" },
    body: new URLSearchParams({ charge, amount }).toString(),
  };
}

export const prompt = "Refund $5 of ch_1 and $90 of ch_2.";
export const scriptedCalls = [
  { id: "call_1", args: { charge: "ch_1", amount: 500 } },
  { id: "call_2", args: { charge: "ch_2", amount: 9000 } },
];
