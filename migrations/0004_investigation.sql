-- As JSON: the operations of a request that has several, or the one that has an amount.
ALTER TABLE receipts ADD COLUMN subjects TEXT;
CREATE INDEX receipts_of_several ON receipts (at, home, position) WHERE json_array_length(subjects) > 1;

-- For an unknown outcome: the later receipt that settled it, and what that one says.
ALTER TABLE receipts ADD COLUMN settled_by TEXT;
ALTER TABLE receipts ADD COLUMN settled_as TEXT;

-- By the hour.
CREATE TABLE agent_counts (
  at INTEGER NOT NULL,
  agent TEXT NOT NULL,
  allowed INTEGER NOT NULL,
  waiting INTEGER NOT NULL,
  blocked INTEGER NOT NULL,
  PRIMARY KEY (at, agent)
) WITHOUT ROWID;

CREATE TABLE key_uses (key_id TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;
