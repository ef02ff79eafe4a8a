-- As JSON: the operations of a request that has several, or the one that has an amount.
ALTER TABLE receipts ADD COLUMN subjects TEXT;
CREATE INDEX receipts_of_several ON receipts (at, home, position) WHERE json_array_length(subjects) > 1;

-- For an unknown outcome: the later receipt that settled it, and what that one says.
ALTER TABLE receipts ADD COLUMN settled_by TEXT;
ALTER TABLE receipts ADD COLUMN settled_as TEXT;

-- Ordinary calls share a row, since D1 bills each row and index entry that is written.
CREATE TABLE receipt_packs (
  pack_key TEXT PRIMARY KEY NOT NULL,
  home TEXT NOT NULL,
  first_at INTEGER NOT NULL,
  last_at INTEGER NOT NULL,
  -- Each "<outcome@requester>" and "<outcome=operation>" that its calls have.
  names TEXT NOT NULL,
  -- A checksum of each target.
  targets TEXT NOT NULL,
  -- As JSON: a list for each call, by its position.
  calls TEXT NOT NULL
);

-- A search reads this, and opens only the packs that may have a match.
CREATE INDEX receipt_packs_by_time ON receipt_packs (last_at, first_at, names, targets);

-- For each hour and ledger, a JSON list of [agent, allowed, waiting, blocked].
CREATE TABLE agent_counts (at INTEGER NOT NULL, home TEXT NOT NULL, counts TEXT NOT NULL, PRIMARY KEY (at, home)) WITHOUT ROWID;

CREATE TABLE key_uses (key_id TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;
