/** An error in OAuth's own form (RFC 6749, section 5.2). */
export class OAuthError {
  readonly error: string;
  readonly error_description: string;

  constructor(error: string, description: string) {
    this.error = error;
    // The RFC allows printable ASCII, without `"` and `\`.
    this.error_description = description.replaceAll('"', "'").replace(/[^ -[\]-~]/g, "?");
  }
}

/** RFC 6749 treats an empty parameter as absent, and forbids one that comes twice. */
export function readParameters(params: URLSearchParams): Partial<Record<string, string>> | OAuthError {
  const given = [...params].filter(([, value]) => value !== "");
  const values = Object.fromEntries(given);
  if (Object.keys(values).length === given.length) return values;
  return params.getAll("resource").length > 1
    ? new OAuthError("invalid_target", "A token is for one resource.")
    : new OAuthError("invalid_request", "A parameter is given twice.");
}
