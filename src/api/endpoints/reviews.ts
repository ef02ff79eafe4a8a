import * as z from "zod";
import { EVERYONE, PEOPLE } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { packetJsonSchema, packetSchema } from "../../core/review/packet.ts";
import { MAX_PACKET_BYTES, parsePacket } from "../../core/review/parse.ts";
import { review, reviewSchema } from "../../core/review/review.ts";
import { keysTrustedFor, signedPacket } from "../../gate/review/packet.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { reviewerEndpoints } from "./reviewers.ts";

const readPacket = endpoint(
  {
    method: "get",
    path: "/actions/{id}/packet",
    name: "action.packet",
    summary: "An action's whole decision path, signed, for a review",
    access: PEOPLE,
    reply: packetSchema,
  },
  async ({ visit, param }) => {
    const signed = await signedPacket(visit, param("id"));
    return isRefusal(signed)
      ? signed
      : Response.json(signed.packet, { headers: { "Cache-Control": "no-store" } });
  },
);

const reviewPacket = endpoint(
  {
    method: "post",
    path: "/reviews",
    name: "review.run",
    summary: "Review a packet. It changes nothing and authorizes nothing",
    access: PEOPLE,
    // Taken as text: an incomplete packet is reviewed, not refused.
    body: z.string().meta({ type: "object", description: "A packet, as /reviews/schema describes it." }),
    bodyType: "application/json",
    // Some way past the limit, so that the refusal can name the part that is too large.
    bodyLimit: 3 * MAX_PACKET_BYTES,
    reply: reviewSchema,
    readsOnly: true,
  },
  async ({ visit, body }) => {
    const parsed = parsePacket(body, "The packet");
    return isRefusal(parsed) ? parsed : review(parsed.packet, keysTrustedFor(visit, parsed.packet));
  },
);

const readSchema = endpoint(
  {
    method: "get",
    path: "/reviews/schema",
    name: "review.schema",
    summary: "The packet's JSON Schema",
    access: EVERYONE,
    reply: z.looseObject({}),
  },
  async () => Response.json(packetJsonSchema()),
);

export const reviewEndpoints: Endpoint[] = [readPacket, reviewPacket, readSchema, ...reviewerEndpoints];
