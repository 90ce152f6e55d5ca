"""This module defines the tables. A released migration never changes: a new format adds one, and raises FORMAT."""

from sqlite_utils import Database, Migrations

migrations = Migrations("plantgate")


@migrations()
def format_1(db: Database) -> None:
    """Create the tables of release 0.1.0.

    - `kept` is the saved state: one value for each name.
    - `blocks` has the scans and bins. `layouts` and `tags` say what their columns are.
    - `results` has a row for each lab sample, and `revisions` its audit trail. `owed` is a `PairingNeed`.
    - `ran` is the running time at which a row was written. Ages come from it, since a clock can be wrong.
    - A `record` is MessagePack; see `stored_types`.
    """
    db.executescript("""
        create table kept (name text primary key, record blob not null) strict;
        create table tags (id integer primary key, name text not null unique) strict;
        create table layouts (id integer primary key, digest blob not null unique, record blob not null) strict;
        create table imports (id integer primary key autoincrement, who text not null, at real not null,
            what text not null, state text not null, bytes integer not null default 0,
            first_entry text, last_entry text) strict;
        create table blocks (id integer primary key, binned integer not null, layout integer not null,
            first real not null, last real not null, rows integer not null, sealed integer not null,
            import integer, ran integer not null, content blob not null) strict;
        create index blocks_by_time on blocks (binned, last, first, layout, rows, import);
        create index blocks_by_age on blocks (binned, ran);
        create index blocks_to_compact on blocks (layout, rows) where not sealed;
        create index blocks_by_import on blocks (import) where import is not null;

        create table estimates (id integer primary key autoincrement, target text not null, time real not null,
            ran integer not null, record blob not null) strict;
        create index estimates_by_time on estimates (target, time);
        create table trends (target text not null, step integer not null, time integer not null,
            total real not null default 0, low real, high real, lower real, upper real,
            count integer not null default 0, uncertain integer not null default 0, bad integer not null default 0,
            stopped integer not null default 0, lab_low real, lab_high real,
            primary key (target, step, time)) strict, without rowid;

        create table revisions (id integer primary key, key text not null unique, result integer not null,
            who text not null, at real not null, record blob not null) strict;
        create index revisions_by_result on revisions (result);
        create table results (id integer primary key, target text not null, sampled_at real not null,
            value real, revision integer not null, owed integer not null, use text, grade integer,
            reason blob, estimate blob, unique (target, sampled_at)) strict;
        create index results_owed on results (target, sampled_at) where owed;
        create index results_by_grade on results (target, grade, sampled_at, use);
        create table windows (result integer primary key, record blob not null) strict;
        create table events (id integer primary key, key text not null unique, cancels text,
            who text not null, at real not null, record blob not null) strict;

        create table recipes (target text primary key, record blob not null) strict;
        create table bundles (id text primary key, network text not null, content blob not null) strict;
        create table bundle_moves (id integer primary key, target text not null, bundle text not null,
            name text not null, role text not null, who text not null, at real not null) strict;
        create table runs (id integer primary key, kind text not null, target text not null,
            record blob not null) strict;
        create index runs_by_job on runs (kind, target);
        create table alarms (id integer primary key, record blob not null) strict;
        pragma user_version = 1;
    """)


@migrations()
def format_2(db: Database) -> None:
    """Add what the page needs to explore and search the past. It only adds, so queries of format 1 still work.

    - `trends` gains each step's specification, its packed `lab_peaks`, and the range of its replayed estimates.
    - `trend_reasons` counts each step's estimates that were not good, by their gravest reason.
    - `input_ranges` has the lowest and highest bin of each half-hour, in a row for each input and day.
    - `replayed_estimates` are those of imported results. They were worked out afterwards, and never published.
    - `result_index` has a short row for each lab result, so that a search reads little.
    - `periods` has a row for each alarm and each fault. Its `ended` is null while that lasts.
    - `search_terms` says in which weeks the texts of those two tables occur.
    """
    db.executescript("""
        alter table trends add column spec_low real;
        alter table trends add column spec_high real;
        alter table trends add column lab_peaks blob;
        alter table trends add column replayed_low real;
        alter table trends add column replayed_high real;
        create table trend_reasons (target text not null, step integer not null, time integer not null,
            code text not null, status text not null, count integer not null, text text not null,
            primary key (target, step, time, code)) strict, without rowid;
        create table input_ranges (tag text not null, day integer not null, low real, high real,
            content blob not null, primary key (tag, day)) strict, without rowid;
        create index input_ranges_of_days on input_ranges (tag, day, low, high);
        create table replayed_estimates (result integer primary key, value real) strict;
        create table result_index (sampled_at real not null, result integer not null, target text not null,
            words text not null, use text not null, revisions integer not null, value real, qualifier text not null,
            has_spec integer not null, spec_low real, spec_high real, grade integer,
            primary key (sampled_at, result)) strict, without rowid;
        create table periods (id integer primary key, kind text not null, code text not null, subject text not null,
            began real not null, ended real, text text not null, words text not null) strict;
        create index periods_by_time on periods (began, id, ended, kind, words);
        create index periods_open on periods (kind, code, subject) where ended is null;
        create table search_terms (topic text not null, week integer not null, term text not null,
            primary key (topic, week, term)) strict, without rowid;
        pragma user_version = 2;
    """)
