--@include budgets
-- Starting a generation.

local MARKS = {"start", "ready", "result", "final", "exit", "tenant"}
local CAPS = {"max_tokens", "max_nano_usd", "on_exceeded", "above_tokens", "above_nano_usd", "above", "within"}
local FROM_SPAWN = {
  "kind", "digest", "parent", "parent_lineage", "attached", "retention", "actor", "raw", "named_by", "nested", "headers",
  "tenant", "labels", "priority", "on_failure", "fork", "forked_from", "lap", "format", "kept_from", unpack(CAPS),
}
local FROM_PREVIOUS = {
  "inbox", "mail", "has_children", "account", "has_ledger", "held", "held_tokens", "held_nano_usd", "charged",
  unpack(USAGE_FIELDS),
}

local SPAWNED_FIELDS = {"input", "memo", "result_schema", "kept_before", "earlier_cause", "earlier_error"}

local function begin(head, spec, previous)
  -- Children are filed under a serial, which must rise even within a millisecond.
  local serial = math.max(now(), tonumber(head.serial or 0) + 1)
  if head.generation then
    -- The archive has a row for each run, made from its head.
    local past, cold = (context.archive or head.chain) and head or to_table(copy_fields({}, head, MARKS)), cold_part(head)
    redis.call("HSET", key("past:" .. head.name), head.generation, cjson.encode(past))
    if not previous then
      drop_inbox(head)
      close_account(head)
    end
    clear(head)
    for field, value in pairs(cold) do set(head, field, value) end
    supersede(head)
  end
  for _, field in ipairs(FROM_SPAWN) do
    if spec[field] then set(head, field, spec[field]) end
  end
  set(head, "generation", spec.generation)
  set(head, "lineage", spec.lineage or spec.generation)
  set(head, "serial", serial)
  set(head, "spawned_at", now())
  set(head, "indexed", "1")
  if previous then
    for _, field in ipairs(FROM_PREVIOUS) do set(head, field, previous[field]) end
  end
  local start = append(head, copy_fields({"type", "agent.spawned"}, spec, SPAWNED_FIELDS), true)
  set(head, "start", start)
  set(head, "replay_from", start)
  if head.above and (head.attached == "no" or spec.from_outside) then
    set(head, "loose", 1)
    tell_budgets(head, "enlist")
  end
  note_kind(head.kind)
  make_ready(head)
  if spec.deadline then start_deadline(head, spec.deadline) end
end

-- The next generation of an agent that did not complete: the same input, its inbox and its successful steps.
local function revive(head, command)
  local old = command.start or log_entry(head, head.replay_from)
  for field, value in pairs(head) do old[field] = value end
  old.kept_from, old.kept_before = command.kept_from or head.kept_from or head.replay_from, command.kept_before
  old.earlier_cause, old.earlier_error = head.cause, head.exit and log_entry(head, head.exit).error
  -- What it does from a chosen place on is new work, with new ids.
  if command.kept_before then old.account, old.lineage, old.lap = account_of(head), command.generation, command.lap end
  for _, field in ipairs({"generation", "deadline", "nested", unpack(CAPS)}) do
    old[field] = command[field] or old[field]
  end
  -- It stays under its parent's budgets, whoever retries it.
  old.from_outside = command.parent ~= head.parent
  if old.from_outside then old.above, old.above_tokens, old.above_nano_usd = head.above, head.above_tokens, head.above_nano_usd end
  -- The clean-up of a cancel may have undone what its steps did.
  if head.undone and not command.kept_before then old.lineage, old.kept_from, old.lap, old.format = command.generation, nil, nil, nil end
  if head.letters then take_letters_back(head) end
  begin(head, old, old)
  if old.short_of then set_shortage(head) end
  -- A parent that retries its child has listed it already.
  if command.parent ~= head.parent then rejoin_parent(head, head.name, head.generation, head.spawned_at) end
  set(head, "joining", old.channels)
  for _, channel in ipairs(lines(old.channels)) do
    emit({type = "join", channel = channel, agent = head.name, generation = head.generation})
  end
end

local function started_by(head, command)
  return head.generation and marks_of(head, command.generation)
end

-- Parents' logs hold this reply as it is. The second value says that it tells its sender nothing new.
local function handle_of(head, generation, created)
  local reply = {"ok", generation, head.kind, head.parent or "", created and 1 or 0}
  if head.tenant or head.labels then reply[6], reply[7] = head.tenant or "", head.labels or "" end
  return reply, created and not head.parent
end

-- A fork's log begins with its seeds, as a retry's does with the generation before it.
local function begin_fork(head, command)
  local seed, log = key("seed:", command.generation), key("log:", head.name)
  if redis.call("XLEN", seed) ~= command.seeds then return {"unavailable", "Redis lost the records of this fork: fork again"} end
  redis.call("RENAME", seed, log)
  redis.call("PERSIST", log)
  command.kept_from, command.kept_before = "1-0", "2-0"
  begin(head, command)
end

local function start(head, command)
  if command.seeds and not head.generation then return begin_fork(head, command) end
  if command.seeds then redis.call("UNLINK", key("seed:", command.generation)) end
  if not head.generation then return begin(head, command) end
  if head.actor then return {"conflict", "the name '" .. head.name .. "' belongs to a stateful actor"} end
  -- A parent's retry meets the child that this very spawn made before. A parent that was started afresh meets those
  -- of the run that it replaced, whose results are not its own. Where format 1 left no mark, this spawn tells.
  local is_own = command.lineage and command.lineage == head.lineage
  local is_attached = (head.attached or command.attached) ~= "no"
  local is_stale = is_attached and head.parent == command.parent and head.parent_lineage ~= command.parent_lineage
  if is_stale or (command.if_exists == "replace" and not is_own) then
    if head.state ~= "exited" then exit(head, "released", {error = "replaced by a new generation"}) end
    return begin(head, command)
  end
  local retries = (is_own or command.if_exists == "retry") and head.state == "exited" and head.cause ~= "completed"
  if head.kind ~= command.kind or not same_input(head.digest, command.digest) then
    -- The input may be what it failed on. What it did with the old one is of no use to the new.
    if retries and head.kind == command.kind then return begin(head, command) end
    local other = head.kind ~= command.kind and "of the kind '" .. head.kind .. "'" or "with other input"
    return {"conflict", "an agent named '" .. head.name .. "' exists " .. other .. ". Use another name, or replace it."}
  end
  if retries and not passed_budget(head, command) then revive(head, command) end
end

local function spawn(command)
  if command.bare and redis.call("HEXISTS", key("catalog"), "ready:" .. command.kind) == 0 then
    return {"not_found", "no worker has ever hosted agents of the kind '" .. command.kind .. "'"}
  end
  local head = head_of(command.agent)
  if command.must_exist and not head.generation then
    return {"action_denied", "a name that this tenant gives must begin with '" .. confined_to .. ":', got '" .. head.name .. "'"}
  end
  if head.foreign then return {"conflict", "the name '" .. head.name .. "' is taken. Use another."} end
  if started_by(head, command) then return handle_of(head, command.generation, true) end
  local retries = command.if_exists == "retry" and head.state == "exited" and head.cause ~= "completed"
  if FULL and (not head.generation or retries or command.if_exists == "replace") then return NO_ROOM end
  local refusal = start(head, command)
  if refusal then return refusal end
  if command.nested and head.state ~= "exited" then make_nested(head) end

  -- Its worker sees to these before it starts, or what it causes could reach a channel ahead of it.
  if command.channels and head.generation == command.generation then set(head, "joining", table.concat(command.channels, "\n")) end
  for _, channel in ipairs(command.channels or NONE) do
    emit({type = "join", channel = channel, agent = head.name, generation = head.generation})
  end
  if command.ending_to then
    -- With the child's name on the address, its ending also takes it off the parent's list.
    local address = command.ending_to .. "\t" .. head.name .. "\t" .. command.generation
    local ending = milestone(head, head, "ending")
    if ending then answer(address, {value = cjson.encode(ending)}, true) else add_waiter(head, "ending", address) end
  end
  return handle_of(head, head.generation, head.generation == command.generation)
end
