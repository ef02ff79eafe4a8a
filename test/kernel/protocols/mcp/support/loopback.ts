// Loaded ahead of server-everything, which would listen on every interface. It tells the parent the port.
import { Server } from "node:net";

const { listen } = Server.prototype;

Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => process.send(this.address().port));
};

process.on("disconnect", () => process.exit());
