import { changeOperation } from "../../../kernel/control/change.ts";
import type { ControlPart } from "../../../kernel/feature.ts";
import { signInCli, signOutCli } from "./cli-key.ts";
import { codesSchema } from "./codes.ts";
import { connectHost, connectionProblem, hostsSchema } from "./connect.ts";
import { endConnection, hostConnectionsSchema, listConnections, rotateRefreshToken } from "./connections.ts";

const operations = {
  connectionProblem,
  connectHost: changeOperation(connectHost),
  rotateRefreshToken,
  listConnections,
  endConnection: changeOperation(endConnection),
  signInCli: changeOperation(signInCli),
  signOutCli: changeOperation(signOutCli),
};

type Operations = typeof operations;

declare module "../../../kernel/control/operations.ts" {
  interface ControlOperations extends Operations {}
}

export function oauthControl(): ControlPart {
  return { operations, schemas: [codesSchema, hostsSchema, hostConnectionsSchema] };
}
