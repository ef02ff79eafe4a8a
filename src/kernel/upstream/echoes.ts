import { Buffer } from "node:buffer";

/** Shorter text turns up in replies by chance, and masking it would damage them. */
const MIN_SECRET_LENGTH = 8;
const NOTHING = Buffer.alloc(0);

const MAX_REMEMBERED_SECRETS = 1000;
const remembered = new Map<string, Spellings>();

interface Spellings {
  texts: string[];
  bytes: Buffer[];
}

function spell(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  const inForm = new URLSearchParams({ "": secret }).toString().slice(1);
  return secret.length < MIN_SECRET_LENGTH
    ? []
    : [secret, inJson, inJson.replaceAll("/", "\\/"), encodeURIComponent(secret), inForm];
}

/** A credential in each spelling in which an upstream is likely to repeat it. */
function spellingsOf(secrets: string[]): Spellings {
  const key = secrets.join("\n");
  let spellings = remembered.get(key);
  if (!spellings) {
    const texts = [...new Set(secrets.flatMap(spell))];
    spellings = { texts, bytes: texts.map((text) => Buffer.from(text)) };
    if (remembered.size >= MAX_REMEMBERED_SECRETS) remembered.clear();
    remembered.set(key, spellings);
  }
  return spellings;
}

/** Gives the test for a header's value or a status text. */
export function echoTest(secrets: string[]): (text: string) => boolean {
  const spellings = spellingsOf(secrets).texts;
  return (text) => spellings.some((spelling) => text.includes(spelling));
}

export function hasEcho(bytes: Uint8Array, secrets: string[]): boolean {
  const view = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  return spellingsOf(secrets).bytes.some((spelling) => view.includes(spelling));
}

/** Overwrites echoes of a credential with as many `*`, in bytes that arrive piece by piece. */
export class EchoMask {
  readonly #spellings: Buffer[];
  #held = NOTHING;
  found = false;

  constructor(secrets: string[]) {
    this.#spellings = spellingsOf(secrets).bytes;
  }

  get isIdle(): boolean {
    return this.#spellings.length === 0;
  }

  /** Whether the bytes so far end with what could be the start of an echo. */
  get isHolding(): boolean {
    return this.#held.length > 0;
  }

  /** The bytes that are safe to pass on now. It writes into the chunk. */
  push(chunk: Uint8Array): Uint8Array {
    const view = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
    const bytes = this.isHolding ? Buffer.concat([this.#held, view]) : view;
    for (const spelling of this.#spellings) {
      for (let at = bytes.indexOf(spelling); at !== -1; at = bytes.indexOf(spelling, at + spelling.length)) {
        bytes.fill("*", at, at + spelling.length);
        this.found = true;
      }
    }
    const safe = Math.min(bytes.length, ...this.#spellings.map((spelling) => startOfPrefix(bytes, spelling)));
    this.#held = safe === bytes.length ? NOTHING : Buffer.from(bytes.subarray(safe));
    return bytes.subarray(0, safe);
  }

  /** What was held back, now that nothing follows it. */
  end(): Uint8Array {
    return this.#held;
  }
}

/** Where the bytes end with the first part of the spelling, or their length. */
function startOfPrefix(bytes: Buffer, spelling: Buffer): number {
  for (let at = Math.max(0, bytes.length - spelling.length + 1); at < bytes.length; at++) {
    if (bytes[at] === spelling[0] && bytes.subarray(at).equals(spelling.subarray(0, bytes.length - at)))
      return at;
  }
  return bytes.length;
}
