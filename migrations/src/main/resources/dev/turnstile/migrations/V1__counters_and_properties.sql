-- The advisory key of a lock, as the Java library derives it. Needs a UTF8 database.
create function turnstile.lock_key(script text, scope text, id text default '', name text default '')
returns bigint
language sql immutable parallel safe
return ('x' || encode(substring(sha256(
       convert_to('turnstile', 'UTF8') || '\x00'::bytea
    || convert_to('lock', 'UTF8') || '\x00'::bytea
    || convert_to(normalize(script, nfc), 'UTF8') || '\x00'::bytea
    || convert_to(scope, 'UTF8') || '\x00'::bytea
    || convert_to(normalize(coalesce(id, ''), nfc), 'UTF8') || '\x00'::bytea
    || convert_to(normalize(coalesce(name, ''), nfc), 'UTF8')
  ) for 8), 'hex'))::bit(64)::bigint;

create table turnstile.property (
  script text collate "C" not null,
  scope  text collate "C" not null,
  id     text collate "C" not null,
  name   text collate "C" not null,
  value  text not null,
  primary key (script, scope, id, name)
);

-- Stores each value under the name at its index, or deletes that name if the value is null.
create function turnstile.property_write(
  script text, scope text, id text, names text[], new_values text[], delete_others boolean)
returns void
language plpgsql
set lock_timeout = '30s'
as $$
#variable_conflict use_variable
declare
  item record;
begin
  if delete_others then
    delete from turnstile.property p
    where (p.script, p.scope, p.id) = (script, scope, id)
      and p.name not in (select unnest(names));
  end if;
  for item in select * from unnest(names, new_values) as t(name, value) loop
    if item.value is null then
      delete from turnstile.property p
      where (p.script, p.scope, p.id, p.name) = (script, scope, id, item.name);
    else
      insert into turnstile.property values (script, scope, id, item.name, item.value)
      on conflict on constraint property_pkey do update set value = excluded.value;
    end if;
  end loop;
end
$$;

-- Reads a value and keeps other writers off its row until the transaction ends.
create function turnstile.property_for_update(script text, scope text, id text, name text)
returns text
language plpgsql
set lock_timeout = '30s'
as $$
#variable_conflict use_variable
begin
  return (select p.value from turnstile.property p
          where (p.script, p.scope, p.id, p.name) = (script, scope, id, name) for update);
end
$$;

-- Callers can write the counter table, so this keeps the sequence functions off other sequences.
create domain turnstile.sequence_name as text check (value ~ '^turnstile\.sequence_[0-9a-f]{32}$');

create table turnstile.counter (
  script   text collate "C" not null,
  scope    text collate "C" not null,
  id       text collate "C" not null,
  name     text collate "C" not null,
  -- The highest number given out.
  value    bigint not null,
  -- Null for a gapless counter. Kept by name, so that it survives a dump and pg_upgrade.
  sequence turnstile.sequence_name,
  primary key (script, scope, id, name)
) with (fillfactor = 70);

-- Adds to a gapless counter in the caller's transaction and returns its new value: at least
-- at_least, and first for a new counter. Null if the name is a sequence's or the sum overflows.
-- The SET clause gives the caller's lock_timeout back on return.
create function turnstile.counter_add(
  script text, scope text, id text, name text,
  first bigint, amount bigint, at_least bigint, wait_ms integer)
returns bigint
language plpgsql
set lock_timeout = 0
as $$
#variable_conflict use_variable
declare
  result bigint;
  ignored text := pg_catalog.set_config('lock_timeout', wait_ms::text, true);
begin
  -- An update queues on the row, where view turnstile.locks can see it; an upsert would not.
  update turnstile.counter c set value = greatest(c.value + amount, at_least)
  where (c.script, c.scope, c.id, c.name) = (script, scope, id, name)
    and c.sequence is null and c.value <= 9223372036854775807 - amount
  returning c.value into result;
  if not found then
    insert into turnstile.counter as c values (script, scope, id, name, first)
    on conflict on constraint counter_pkey do update
      set value = greatest(c.value + amount, at_least)
      where c.sequence is null and c.value <= 9223372036854775807 - amount
    returning c.value into result;
  end if;
  return result;
end
$$;

create function turnstile.counter_drop(script text, scope text, id text, name text, wait_ms integer)
returns boolean
language plpgsql
set lock_timeout = 0
as $$
#variable_conflict use_variable
begin
  perform pg_catalog.set_config('lock_timeout', wait_ms::text, true);
  delete from turnstile.counter c
  where (c.script, c.scope, c.id, c.name) = (script, scope, id, name) and c.sequence is null;
  return found;
end
$$;

-- The sequence functions run with their owner's rights, so that callers need no DDL right.

-- Draws an unbroken run of numbers, skipping to at_least if that is higher, and returns the last.
-- Null if the name is a gapless counter's or the sum overflows.
--
-- nextval alone can repeat a number after a crash, since most calls write no log record. Writing
-- the row makes every commit flush, and its lock keeps other draws out of the run.
create function turnstile.sequence_draw(
  script text, scope text, id text, name text, start bigint, amount bigint, at_least bigint)
returns bigint
language plpgsql security definer
set search_path = pg_catalog, pg_temp
set lock_timeout = '4s'
as $$
#variable_conflict use_variable
declare
  backing_name text;
  backing regclass;
  stored bigint;
  drawn bigint;
begin
  if current_setting('synchronous_commit') not in ('on', 'remote_apply') then
    perform set_config('synchronous_commit', 'on', true);
  end if;
  update turnstile.counter c set value = c.value + amount
  where (c.script, c.scope, c.id, c.name) = (script, scope, id, name)
    and c.sequence is not null and c.value <= 9223372036854775807 - amount
  returning c.value, c.sequence, to_regclass(c.sequence) into stored, backing_name, backing;
  if not found then
    if exists (select from turnstile.counter c
               where (c.script, c.scope, c.id, c.name) = (script, scope, id, name)
                 and (c.sequence is null or c.value > 9223372036854775807 - amount)) then
      return null;
    end if;
    insert into turnstile.counter
    values (script, scope, id, name, start - 1, 'turnstile.sequence_' || replace(gen_random_uuid()::text, '-', ''))
    on conflict do nothing;
    return turnstile.sequence_draw(script, scope, id, name, start, amount, at_least);
  end if;

  -- The row is new, or logical replication has copied it without its sequence.
  if backing is null then
    execute format('create sequence %s as bigint minvalue -1 cache 1', backing_name);
    backing := backing_name::regclass;
    perform setval(backing, stored - amount);
  end if;

  drawn := case amount when 0 then pg_sequence_last_value(backing) else nextval(backing) end;
  -- The row wins where a restore or logical replication has left the sequence behind.
  if amount <> 1 or drawn < stored or drawn < at_least then
    drawn := setval(backing, greatest(drawn + greatest(amount - 1, 0), stored, at_least));
  end if;
  if drawn <> stored then
    update turnstile.counter c set value = drawn
    where (c.script, c.scope, c.id, c.name) = (script, scope, id, name);
  end if;
  return drawn;
end
$$;

create function turnstile.sequence_drop(script text, scope text, id text, name text)
returns boolean
language plpgsql security definer
set search_path = pg_catalog, pg_temp
set lock_timeout = '30s'
as $$
#variable_conflict use_variable
declare
  backing text;
begin
  delete from turnstile.counter c
  where (c.script, c.scope, c.id, c.name) = (script, scope, id, name) and c.sequence is not null
  returning c.sequence into backing;
  if not found then
    return false;
  end if;
  execute format('drop sequence if exists %s', backing);
  return true;
end
$$;

revoke execute on function turnstile.sequence_draw, turnstile.sequence_drop from public;
