import * as z from "zod";

/** The intake conversation behind an action. Its words are the agent's own, and nothing has checked them. */
export const originSchema = z.object({
  intake_id: z.string(),
  goal: z.string().nullable(),
  answers: z.array(z.object({ question: z.string(), answer: z.string() })),
  operation_chosen_by: z.enum(["requester", "search", "model"]),
  model_fields: z.array(z.string()).describe("The fields whose values a model picked out of those words."),
});

export type Origin = z.infer<typeof originSchema>;
