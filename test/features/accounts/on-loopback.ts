// Loaded ahead of the conformance suite, whose servers would listen on every interface. They read their port
// at once, and `listen` with a host would bind only later, so this changes the step that binds.
import { Server } from "node:net";

const bind = Server.prototype._listen2;

Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};
