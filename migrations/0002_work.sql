-- A payload's text as it was submitted, in parts that fit a row.
CREATE TABLE work_payloads (
  work_id TEXT NOT NULL,
  submission TEXT NOT NULL,
  part INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (work_id, submission, part)
);

-- The first work in which an agent claimed a receipt or listed an artifact's hash.
CREATE TABLE work_items (
  agent TEXT NOT NULL,
  item TEXT NOT NULL,
  work_id TEXT NOT NULL,
  PRIMARY KEY (agent, item)
) WITHOUT ROWID;

CREATE INDEX work_items_by_work ON work_items (work_id);
