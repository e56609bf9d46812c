/** Step N takes a ledger from version N to N + 1. A released step is never edited; add another. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE flows (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
  ) STRICT;

  -- Small facts, as JSON. Flow 0 is the node itself.
  CREATE TABLE notes (
    flow INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (flow, name)
  ) STRICT, WITHOUT ROWID;

  -- The latest operation on each local path. A removal has no stamp.
  CREATE TABLE paths (
    flow INTEGER NOT NULL,
    path TEXT NOT NULL,
    origin TEXT NOT NULL,
    time TEXT NOT NULL,
    id TEXT NOT NULL,
    content TEXT NOT NULL,
    stamp TEXT,
    updated INTEGER NOT NULL,
    PRIMARY KEY (flow, path)
  ) STRICT, WITHOUT ROWID;

  -- Transfers still owed. One that was given up has no due time.
  CREATE TABLE duties (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    flow INTEGER NOT NULL,
    stage TEXT NOT NULL,
    path TEXT NOT NULL,
    key TEXT NOT NULL,
    origin TEXT NOT NULL,
    time TEXT NOT NULL,
    exchange TEXT NOT NULL,
    message TEXT NOT NULL,
    due INTEGER,
    attempts INTEGER NOT NULL,
    failing_since INTEGER,
    error TEXT,
    UNIQUE (flow, stage, path, key)
  ) STRICT;
  CREATE INDEX duties_by_due ON duties (flow, stage, due);

  -- What is not yet confirmed, one row a commit: v03 bodies, one a line, or a JSON list of report batches.
  CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    flow INTEGER NOT NULL,
    lane TEXT NOT NULL,
    count INTEGER NOT NULL,
    items TEXT NOT NULL
  ) STRICT;
  CREATE INDEX outbox_by_flow ON outbox (flow, lane, id, count);

  CREATE TABLE seen (
    flow INTEGER NOT NULL,
    key TEXT NOT NULL,
    updated INTEGER NOT NULL,
    PRIMARY KEY (flow, key)
  ) STRICT, WITHOUT ROWID;

  -- What a watch has dealt with. What it found at its first run and did not send has no content.
  CREATE TABLE watched (
    flow INTEGER NOT NULL,
    folder TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    size INTEGER NOT NULL,
    mtime REAL NOT NULL,
    ctime REAL NOT NULL,
    device REAL NOT NULL,
    content TEXT,
    PRIMARY KEY (flow, folder, name)
  ) STRICT, WITHOUT ROWID;

  -- What a poll has dealt with, by the URL of each folder.
  CREATE TABLE polled (
    flow INTEGER NOT NULL,
    folder TEXT NOT NULL,
    name TEXT NOT NULL,
    listing TEXT NOT NULL,
    state TEXT NOT NULL,
    checked INTEGER NOT NULL,
    gone INTEGER,
    PRIMARY KEY (flow, folder, name)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE post_keys (
    config TEXT NOT NULL,
    key TEXT NOT NULL,
    path TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (config, key, path)
  ) STRICT, WITHOUT ROWID;

  -- What sources here have sent to pumps. The state is null while it lags behind the events.
  CREATE TABLE posts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    flow INTEGER NOT NULL,
    id TEXT NOT NULL,
    rel_path TEXT NOT NULL,
    local_path TEXT NOT NULL,
    key TEXT,
    scope TEXT,
    deadman REAL NOT NULL,
    posted INTEGER NOT NULL,
    state TEXT,
    due REAL NOT NULL
  ) STRICT;
  CREATE INDEX posts_by_id ON posts (id, rel_path);
  CREATE INDEX posts_by_rel_path ON posts (rel_path);
  CREATE INDEX posts_by_local_path ON posts (local_path);
  CREATE INDEX posts_unsettled ON posts (state, due) WHERE state IS NOT 'delivered';

  -- Who reported, as JSON, stored once for all their events.
  CREATE TABLE voices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    voice TEXT NOT NULL UNIQUE,
    -- When it was last heard, to within an hour.
    used INTEGER NOT NULL
  ) STRICT;
  CREATE TABLE events (
    post INTEGER NOT NULL,
    voice INTEGER NOT NULL,
    code INTEGER NOT NULL,
    time INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (post, voice, code)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE progress (
    post INTEGER NOT NULL,
    voice INTEGER NOT NULL,
    time INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (post, voice)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE presence (
    leg TEXT NOT NULL,
    time INTEGER NOT NULL,
    code INTEGER NOT NULL,
    voice INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (leg, time, code)
  ) STRICT, WITHOUT ROWID;

  -- The flows registered at the pump, as JSON, and the trails of the files that each has carried.
  CREATE TABLE parties (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    party TEXT NOT NULL
  ) STRICT;
  CREATE TABLE carried (
    party INTEGER NOT NULL,
    trail TEXT NOT NULL,
    updated INTEGER NOT NULL,
    PRIMARY KEY (party, trail)
  ) STRICT, WITHOUT ROWID;

  -- The files that the pump holds, in order of arrival, and who has yet to confirm each.
  CREATE TABLE holdings (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    rel_path TEXT NOT NULL,
    id TEXT NOT NULL,
    size INTEGER NOT NULL,
    arrived INTEGER NOT NULL,
    trail TEXT NOT NULL,
    -- Its scope, or empty in the public tree.
    shelf TEXT NOT NULL,
    -- Whose quota it counts against.
    sender TEXT NOT NULL,
    UNIQUE (rel_path, shelf)
  ) STRICT;
  CREATE INDEX holdings_by_sender ON holdings (sender);
  CREATE TABLE owed (
    holding INTEGER NOT NULL,
    party INTEGER NOT NULL,
    PRIMARY KEY (holding, party)
  ) STRICT, WITHOUT ROWID;

  -- The window's history of received files.
  CREATE TABLE arrivals (
    number INTEGER PRIMARY KEY,
    rel_path TEXT NOT NULL,
    local_path TEXT NOT NULL,
    sender TEXT,
    size INTEGER,
    time INTEGER NOT NULL
  ) STRICT;

  -- Large files that are on their way in or out, and the ranges of each that need no moving again.
  CREATE TABLE assemblies (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    flow INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    plan TEXT NOT NULL,
    updated INTEGER NOT NULL,
    UNIQUE (flow, kind, key)
  ) STRICT;
  CREATE TABLE segments (
    assembly INTEGER NOT NULL,
    position INTEGER NOT NULL,
    digest TEXT NOT NULL,
    in_base INTEGER NOT NULL,
    announced INTEGER NOT NULL,
    run INTEGER NOT NULL,
    PRIMARY KEY (assembly, position)
  ) STRICT, WITHOUT ROWID;
  -- Announced segments that are still to be taken: a row for each sender.
  CREATE TABLE segment_offers (
    assembly INTEGER NOT NULL,
    position INTEGER NOT NULL,
    sender TEXT NOT NULL,
    failures INTEGER NOT NULL,
    exchange TEXT NOT NULL,
    message TEXT NOT NULL,
    UNIQUE (assembly, position, sender)
  ) STRICT;
  CREATE INDEX segment_offers_in_turn ON segment_offers (assembly, failures, position);

  CREATE TABLE users (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    role TEXT NOT NULL,
    secret_hash TEXT NOT NULL,
    -- The rest of what is known of the user, as JSON.
    terms TEXT NOT NULL
  ) STRICT;

  -- The embedded bus. A message is stored once, however many queues hold it.
  CREATE TABLE bus_queues (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    bindings TEXT NOT NULL,
    expire INTEGER NOT NULL,
    used INTEGER NOT NULL
  ) STRICT;
  CREATE TABLE bus_messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    exchange TEXT NOT NULL,
    topic TEXT NOT NULL,
    content_type TEXT,
    headers TEXT,
    body TEXT NOT NULL
  ) STRICT;
  CREATE TABLE bus_entries (
    queue INTEGER NOT NULL,
    message INTEGER NOT NULL,
    PRIMARY KEY (queue, message)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX bus_entries_by_message ON bus_entries (message);
  CREATE TRIGGER bus_drop_spent AFTER DELETE ON bus_entries
  WHEN NOT EXISTS (SELECT 1 FROM bus_entries WHERE message = old.message)
  BEGIN
    DELETE FROM bus_messages WHERE id = old.message;
  END;
  `,
  `
  -- Client ID to engine ID to job ID. Never pruned: a row is what keeps its job from running again.
  CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    flow INTEGER NOT NULL,
    request TEXT NOT NULL,
    -- For a file that was posted with a key: the request that it would have made with none.
    unkeyed TEXT,
    run INTEGER NOT NULL,
    client_id TEXT NOT NULL,
    engine_id TEXT NOT NULL UNIQUE,
    job_id TEXT,
    state TEXT NOT NULL DEFAULT 'pending',
    scheduler TEXT NOT NULL,
    spec TEXT NOT NULL,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,
    checksum TEXT,
    messages TEXT,
    created INTEGER NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    -- Whether it counts towards jobsMax.
    active INTEGER NOT NULL DEFAULT 0,
    -- Whether the source is owed a report.
    untold INTEGER NOT NULL DEFAULT 0,
    due INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    failing_since INTEGER,
    error TEXT,
    UNIQUE (flow, request, run)
  ) STRICT;
  CREATE INDEX jobs_open ON jobs (flow, scheduler, active) WHERE state IN ('pending', 'held');
  CREATE INDEX jobs_troubled ON jobs (flow, scheduler) WHERE state IN ('pending', 'held') AND error NOT NULL;
  CREATE INDEX jobs_active ON jobs (flow, scheduler) WHERE active;
  CREATE INDEX jobs_unkeyed ON jobs (flow, unkeyed) WHERE unkeyed NOT NULL;
  CREATE INDEX jobs_untold ON jobs (flow) WHERE untold;
  `,
];
