const PARAMETER = /([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]+))/g;
const MAX_SCOPE_LENGTH = 2000;

export interface BearerChallenge {
  error?: string;
  scope?: string;
  resource_metadata?: string;
}

/** The parameters of a reply's `WWW-Authenticate`. */
export function readChallenge({ headers }: Response): BearerChallenge {
  const parameters = [...(headers.get("www-authenticate") ?? "").matchAll(PARAMETER)];
  const read = (wanted: string): string | undefined => {
    const found = parameters.find(([, name]) => name?.toLowerCase() === wanted);
    return found?.[2]?.replace(/\\(.)/g, "$1") ?? found?.[3];
  };
  const scope = read("scope");
  return {
    error: read("error"),
    scope: scope && scope.length <= MAX_SCOPE_LENGTH ? scope : undefined,
    resource_metadata: read("resource_metadata"),
  };
}

export function scopeList(...scopes: (string | undefined)[]): string[] {
  return [...new Set(scopes.flatMap((scope) => scope?.split(" ") ?? []).filter(Boolean))];
}
