import { hashJson } from "../../../kernel/model/hash.ts";
import type { JsonObject } from "../../../kernel/model/json/value.ts";
import type { Signer } from "../../../kernel/model/token/signing.ts";
import { partHashes } from "./provenance.ts";
import { readPacket } from "./reading.ts";
import { CONTROLS, type Review, reviewReading } from "./review.ts";
import { signStatement } from "./statements.ts";

/** The review that a reader who trusts the packet's author would get. `checked` has had its signatures checked. */
export function reviewAsAuthor(packet: JsonObject, author: string, checked: object[]): Review {
  const provenance = {
    author,
    problem: null,
    edited: [],
    witnessed: new Set(checked.map(hashJson)),
    failed: [],
  };
  return reviewReading(readPacket(packet, provenance, new Map()));
}

export function sealPacket(packet: JsonObject, signer: Signer, checked: object[]): JsonObject {
  const { result, controls } = reviewAsAuthor(packet, signer.kid, checked);
  const failed: string[] = CONTROLS.filter((name) => controls[name].status === "FAIL");
  const signature = signStatement(signer, {
    type: "review_packet",
    parts: Object.fromEntries(partHashes(packet)),
    witnessed: checked.map(hashJson),
    failed: result === "BLOCKED" ? [...failed, "result"] : failed,
  });
  return { ...packet, signature };
}
