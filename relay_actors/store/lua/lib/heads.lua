--@include signals
--@include strings
-- An agent's head: a JSON object of strings that is read once in a batch, changed in memory and written at the end,
-- with its index. As a hash it would take three times as long to read.
--
-- A member of the index is a section and a name. Those by "kind", "state" and "parent" are in the order of names. Those
-- by "tenant", "label" and "cause", and "at", which has every agent, have the time of the spawn before the name.

local heads = {}

-- For the heads that may have moved in the index: where they were.
local was_shown, was_listed = {}, {}

local SHOWN_BY = {state = true, paused = true, paused_above = true, unfunded = true, cancel = true}
local LISTED_BY = {kind = true, parent = true, tenant = true, labels = true, cause = true, spawned_at = true, indexed = true}

-- The head of that name. It has no `generation` if there is no such agent, or it is `foreign`: another tenant's.
local function head_of(name)
  local head = heads[name]
  if not head then
    local text = redis.call("GET", key("agent:", name))
    head = text and cjson.decode(text) or {}
    heads[name], head.name = head, name
  end
  if confined_to and head.generation and head.tenant ~= confined_to then return {name = name, foreign = true} end
  return head
end

local function is_paused(head) return (head.paused or head.paused_above or head.unfunded) and not head.cancel and head.state ~= "exited" end

local function shown_state(head) return is_paused(head) and "paused" or head.state or false end

local function places_of(head)
  if not head.kind then return NONE end
  local places = {["kind\t" .. head.kind .. "\t" .. head.name] = true}
  if head.parent then places["parent\t" .. head.parent .. "\t" .. head.name] = true end
  if not head.indexed then return places end
  local rest = "\t" .. head.spawned_at .. "\t" .. head.name
  places["at" .. rest] = true
  if head.tenant then places["tenant\t" .. head.tenant .. rest] = true end
  if head.cause and head.cause ~= "completed" then places["cause\t" .. head.cause .. rest] = true end
  for name, value in pairs(head.labels and cjson.decode(head.labels) or NONE) do places["label\t" .. name .. "\t" .. value .. rest] = true end
  return places
end

local function save_heads(changed)
  local added, removed = {}, {}
  local function add(member) added[#added + 1], added[#added + 2] = "0", member end
  for head, old in pairs(was_shown) do
    local new = shown_state(head)
    if old and old ~= new then removed[#removed + 1] = "state\t" .. old .. "\t" .. head.name end
    if new and old ~= new then add("state\t" .. new .. "\t" .. head.name) end
  end
  for head, old in pairs(was_listed) do
    local new = places_of(head)
    for member in pairs(old) do removed[#removed + 1] = not new[member] and member or nil end
    for member in pairs(new) do
      if not old[member] then add(member) end
    end
  end
  for head in pairs(changed) do
    local stored = key("agent:", head.name)
    head.name = nil
    if head.generation then write_later(stored, cjson.encode(head)) else redis.call("DEL", stored) end
  end
  if #removed > 0 then redis.call("ZREM", key("agents"), unpack(removed)) end
  if #added > 0 then redis.call("ZADD", key("agents"), unpack(added)) end
end

local changed = deferred(save_heads)

local function set(head, field, value)
  if head[field] == value then return end
  if type(value) == "number" then value = whole(value) end
  if head[field] == (value or nil) then return end
  if SHOWN_BY[field] then
    if was_shown[head] == nil then was_shown[head] = shown_state(head) end
  elseif LISTED_BY[field] and not (field == "cause" and value == "completed") then
    was_listed[head] = was_listed[head] or places_of(head)
  end
  head[field], changed[head] = value or nil, true
end

local function clear(head)
  for field in pairs(head) do
    if field ~= "name" then set(head, field, nil) end
  end
end

local function is_moved(head, position) return head.moved and not before(head.moved, position) end

-- Whether a range that begins with the bound `start` begins in the archive.
local function has_moved_from(head, start)
  return head.moved and (start == "-" or start ~= "(" .. head.moved and is_moved(head, start))
end

-- The one way that a script reads an old entry of a log. It asks only for positions that a head or a `reply:` key
-- marks, and archive/move.lua leaves a copy of each of those behind, with references in place of its larger fields.
local function log_entry(head, position)
  if not is_moved(head, position) then return entry_at(key("log:", head.name), position) end
  local kept = redis.call("HGET", key("past:", head.name), position == head.replay_from and "input" or position)
  return kept and cjson.decode(kept) or nil
end

local function no_agent(name) return {"not_found", "there is no agent named '" .. name .. "', or it has expired"} end
