/** Passkeys need a host name, so a gateway on 127.0.0.1 links to `localhost`. */
export function consoleUrl(origin: string, path = ""): string {
  return `${origin.replace("//127.0.0.1", "//localhost")}/gate/console${path}`;
}

export function approvalUrl(origin: string, actionId: string): string {
  return consoleUrl(origin, `/actions/${actionId}`);
}
