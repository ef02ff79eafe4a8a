-- The search index. Everything here is derived from the ledgers, and can be rebuilt from them.
CREATE TABLE receipts (
  at INTEGER NOT NULL,
  home TEXT NOT NULL,
  position INTEGER NOT NULL,
  id TEXT NOT NULL,
  requester TEXT NOT NULL,
  operation TEXT,
  outcome TEXT NOT NULL,
  refusal TEXT,
  action_id TEXT,
  observed TEXT,
  target TEXT,
  summary TEXT,
  PRIMARY KEY (at, home, position)
) WITHOUT ROWID;

-- Each index is one more billed row for every receipt that it covers.
CREATE INDEX receipts_by_requester ON receipts (requester, at, home, position);
CREATE INDEX receipts_by_operation ON receipts (operation, at, home, position);
CREATE INDEX receipts_by_target ON receipts (target, at, home, position) WHERE target IS NOT NULL;
CREATE INDEX receipts_by_action ON receipts (action_id, at, home, position) WHERE action_id IS NOT NULL;
CREATE INDEX receipts_by_outcome ON receipts (outcome, at, home, position) WHERE outcome <> 'succeeded';

-- Calls in each five minutes, so that a chart never counts receipts.
CREATE TABLE call_counts (
  at INTEGER PRIMARY KEY,
  allowed INTEGER NOT NULL,
  waiting INTEGER NOT NULL,
  blocked INTEGER NOT NULL
);

-- How many entries of each ledger the tables above hold.
CREATE TABLE indexed_ledgers (home TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
