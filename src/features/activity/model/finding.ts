import * as z from "zod";

/** What a person learnt, from the service itself, of a call whose outcome was unknown. */
export const findingSchema = z.strictObject({
  found: z.enum(["executed", "not_executed"]),
  comment: z.string().trim().min(1).max(2000).describe("How it was checked."),
});

export type Finding = z.infer<typeof findingSchema>;
