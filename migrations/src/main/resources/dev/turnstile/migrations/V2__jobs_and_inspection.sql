create table turnstile.job_run (
  run         bigint generated always as identity primary key,
  script      text collate "C" not null,
  scope       text collate "C" not null,
  id          text collate "C" not null,
  name        text collate "C" not null,
  period      text collate "C" not null,
  runner      text not null,
  started_at  timestamptz not null default clock_timestamp(),
  finished_at timestamptz,
  outcome     text not null default 'running'
              check (outcome in ('running', 'done', 'failed', 'abandoned')),
  error       text
);

create index job_run_history on turnstile.job_run (script, scope, id, name, run);
create index job_run_done on turnstile.job_run (script, scope, id, name, period) where outcome = 'done';
create index job_run_running on turnstile.job_run (script, scope, id, name) where outcome = 'running';

-- The names of keys that were held or awaited for a while. Nothing but the view depends on it.
create table turnstile.lock_name (
  key     bigint primary key,
  guard   bigint not null,
  kind    text not null,
  path    text not null,
  seen_at timestamptz not null default now()
);

-- A part of a path, escaped as the Java library does it.
create function turnstile.path_part(part text)
returns text
language sql immutable parallel safe
return (
  select string_agg(
    case when c ~ '[/%\x01-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]'
         then regexp_replace(upper(encode(convert_to(c, 'UTF8'), 'hex')), '..', '%\&', 'g')
         else c end, '' order by n)
  from string_to_table(part, null) with ordinality as t(c, n));

-- One row for each session that holds or awaits an advisory lock or a gapless counter.
create view turnstile.locks as
with server_lock as materialized (
  select locktype, relation, page, tuple, transactionid, classid, objid, objsubid, pid, mode, granted, waitstart
  from pg_locks
  where locktype in ('advisory', 'transactionid', 'tuple')
    and (database is null or database = (select oid from pg_database where datname = current_database()))
),
advisory as materialized (
  select coalesce(l.pid, 0) as pid, l.granted, l.waitstart, l.mode = 'ShareLock' as shared,
         case l.objsubid when 1 then l.classid::bigint << 32 | l.objid::bigint end as key
  from server_lock l
  where l.locktype = 'advisory'
),
named as not materialized (
  select a.*, coalesce(n.path, g.path) as path, g.key as guarded_key,
         case when g.key is not null then 'guard' else coalesce(n.kind, 'lock') end as kind
  from advisory a
  left join turnstile.lock_name n on n.key = a.key
  left join turnstile.lock_name g on g.guard = a.key and g.guard <> g.key
),
row_lock as materialized (select * from server_lock where locktype <> 'advisory'),
counter_row as (
  -- A draw leaves its transaction's id on the row, and those who wait for it lock the row's address.
  select c.xmax as holder, c.ctid as address,
         concat_ws('/', turnstile.path_part(c.script), c.scope, turnstile.path_part(c.id),
                   turnstile.path_part(c.name)) as path
  from turnstile.counter c
  where c.sequence is null
    and (c.xmax = any (array(select transactionid from row_lock where granted and transactionid is not null))
      or c.ctid = any (array(select format('(%s,%s)', page, tuple)::tid from row_lock
                             where relation = 'turnstile.counter'::regclass)))
),
counter_waiter as (
  select w.pid, w.waitstart, w.transactionid as awaited, c.path
  from row_lock w
  left join row_lock t on t.pid = w.pid and t.relation = 'turnstile.counter'::regclass
  left join counter_row c on c.address = ('(' || t.page || ',' || t.tuple || ')')::tid
  where not w.granted
    -- A counter's first draw has no row to show until it commits.
    and (t.pid is not null or w.pid in (select pid from pg_stat_activity
                                        where datname = current_database() and query like '%turnstile.counter\_add(%'))
),
entry as (
  select pid, granted, null::bigint as place, waitstart, shared, key, path, kind
  from named
  -- A block has both a key and its guard. A guard alone is a transaction under a session lock.
  where granted and (guarded_key is null
                     or (pid, guarded_key) not in (select pid, key from advisory where key is not null))
  union all
  select pid, false, row_number() over (partition by key, path order by waitstart, pid),
         waitstart, shared, key, path, kind
  from (select pid, waitstart, shared, key, path, kind from named where not granted
        union all
        select pid, waitstart, false, null, path, 'counter' from counter_waiter) waiter
  union all
  select distinct h.pid, true, null::bigint, null::timestamptz, false, null::bigint, c.path, 'counter'
  from (select holder, path from counter_row union all select awaited, path from counter_waiter) c
  join row_lock h on h.transactionid = c.holder and h.granted
),
client as materialized (
  select pid, usename::text as role, coalesce(label[1], nullif(application_name, '')) as application,
         coalesce(label[3], host(client_addr)) as host, label[2]::bigint as process
  from pg_stat_activity,
       regexp_match(application_name, '^turnstile:([^:]*):([0-9]{1,18})@(.*)$') as label
  where datname = current_database()
)
select e.path, e.kind, e.key,
       case when e.shared then 'shared' else 'exclusive' end as mode,
       e.granted, e.place, e.waitstart as waiting_since, e.pid as backend,
       c.application, c.host, c.process, c.role,
       c.process is null and e.kind <> 'counter' as is_foreign
from entry e
left join client c using (pid);
