import * as z from "zod";
import { type Endpoint, endpoint } from "../../../app/api/endpoint.ts";
import { EVERYONE, PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { packetJsonSchema, packetSchema } from "../model/packet.ts";
import { MAX_PACKET_BYTES, parsePacket } from "../model/parse.ts";
import { review, reviewSchema } from "../model/review.ts";
import { keysTrustedFor, signedPacket } from "../packet.ts";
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
  async ({ context, param }) => {
    const signed = await signedPacket(context, param("id"));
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
  async ({ context, body }) => {
    const parsed = parsePacket(body, "The packet");
    return isRefusal(parsed) ? parsed : review(parsed.packet, keysTrustedFor(context, parsed.packet));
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
