/** Ends a command with a message and no stack: 1 for a refusal or a failed check, 2 for wrong use. */
export class Failure extends Error {
  readonly exitCode: 1 | 2;
  /** What `--json` prints in place of the message. */
  readonly json: unknown;

  constructor(message: string, exitCode: 1 | 2 = 1, json: unknown = { error: { message } }) {
    super(message);
    this.exitCode = exitCode;
    this.json = json;
  }
}

export function wrongUse(message: string): Failure {
  return new Failure(message, 2);
}
