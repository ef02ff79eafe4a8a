const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}\p{Default_Ignorable_Code_Point}]/gu;

/** Spells out control, direction and zero-width characters, so that text cannot hide or move anything. */
export function visible(text: string): string {
  return text.replace(INVISIBLE, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}

export function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}… (${text.length} characters)` : text;
}

/** A caller's text, made fit to appear inside a message. */
export function quoted(text: string): string {
  return `"${visible(shorten(text, 100))}"`;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const UTF8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

/** Throws on invalid UTF-8, and drops a byte-order mark. */
export function decodeUtf8(bytes: Uint8Array): string {
  return UTF8.decode(bytes);
}
