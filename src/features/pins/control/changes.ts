import type { Change } from "../../../kernel/control/change.ts";
import type { Publication } from "../../../kernel/control/published.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { publishVoidings } from "../../../kernel/control/voidings.ts";
import { ADMINS } from "../../../kernel/model/principal.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { allPins, findPin, isUnreported, PINS, type Pin } from "../pin.ts";
import { pruneDefinitions, saveDefinition } from "./definitions.ts";

/** A pinned tool as its server has just listed it. */
export interface ListedTool {
  operation: string;
  hash: string;
  /** Null when it is too large to keep. */
  text: string | null;
}

export function noSuchPin(operation: string): Refusal {
  return refuse("not_found", `The policy pins no tool ${quoted(operation)}.`);
}

function publishPins({ snapshot, sql }: ControlScope, publication: Publication, pins: Pin[]): void {
  const current = new Map([...allPins(snapshot), ...pins].map((pin) => [pin.operation, pin]));
  const sources = new Set([...current.values()].map(({ source }) => source));
  // A tool that has left the policy may come back under another name, and its block or acceptance with it.
  const absent = Object.values(snapshot.get(PINS)).filter(
    ({ source, declared, accepted, changed }) =>
      source && !sources.has(source) && (changed || accepted !== declared),
  );
  pruneDefinitions(sql, [...absent, ...current.values()]);
  publication.set(PINS, Object.fromEntries([...absent.map((pin) => [pin.source, pin]), ...current]));
}

/** Made by the gateway itself, with no actor. */
export const notePins: Change<ListedTool[], null> = {
  operation: "gate.pin.observe",
  access: ADMINS,
  plan(control, { input, now }) {
    const pins = new Map<string, Pin>();
    for (const { operation, hash } of input) {
      const pin = pins.get(operation) ?? findPin(control.snapshot, operation);
      if (!pin || !isUnreported(pin, hash, now)) continue;
      pins.set(
        operation,
        hash === pin.accepted ? { ...pin, seen: true } : { ...pin, changed: { hash, at: now } },
      );
    }
    const noted = [...pins.values()];
    if (noted.length === 0) return { unchanged: null };
    const changed = noted.flatMap(({ operation, accepted, changed }) =>
      changed ? [{ operation, accepted_hash: accepted, changed_hash: changed.hash }] : [],
    );
    return {
      details: { changed, matching: noted.filter((pin) => !pin.changed).map(({ operation }) => operation) },
      // Only a new block needs to make snapshots stale.
      onlyAdds: changed.every(({ operation }) => findPin(control.snapshot, operation)?.changed),
      apply(publication) {
        for (const { operation, hash, text } of input) {
          if (text !== null && pins.has(operation)) saveDefinition(control.sql, operation, hash, text);
        }
        publishPins(control, publication, noted);
        return null;
      },
    };
  },
};

/** Accepting the hash that is pinned already lifts the block, for a server that has gone back to it. */
export const acceptPin: Change<{ operation: string; hash: string }, Pin> = {
  operation: "gate.pin.accept",
  access: ADMINS,
  plan(control, { input: { operation, hash }, now }) {
    const pin = findPin(control.snapshot, operation);
    if (!pin) return noSuchPin(operation);
    const isNew = hash !== pin.accepted;
    if (!isNew && !pin.changed) return { unchanged: pin };
    if (isNew && hash !== pin.changed?.hash)
      return refuse(
        "conflict",
        "That is not the definition that the server listed last. Read the diff again.",
      );
    return {
      details: { operation, accepted_hash: hash, previous_hash: pin.accepted },
      needsQuorum: true,
      apply(publication) {
        const next = {
          ...pin,
          accepted: hash,
          seen: pin.seen || isNew,
          changed: null,
          acceptedEpoch: publication.epoch,
        };
        publishPins(control, publication, [next]);
        const cause = `the definition of ${operation} has changed`;
        const voiding = {
          scope: `operation:${operation}`,
          mode: "all",
          at: now,
          cause,
          endsPending: true,
        } as const;
        publishVoidings(control.snapshot, publication, isNew ? [voiding] : []);
        return next;
      },
    };
  },
};
