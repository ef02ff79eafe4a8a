CREATE TABLE intakes (
  id TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  is_open INTEGER NOT NULL,
  round INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  doc TEXT NOT NULL
);
CREATE INDEX intakes_by_expiry ON intakes (expires_at);
CREATE INDEX open_intakes ON intakes (agent, expires_at) WHERE is_open = 1;
