-- How far each of a shard's two outboxes has been carried. store/outbox.py describes the whole exchange.
--
-- `carried` has JSON for each: the `position` of the last entry that was handed on, and in `sent` the last for each
-- other shard. Entries for other shards are kept a while longer, up to a `mark`; `gone` is `sent` as of those trimmed.

local OUTBOXES = {"outbox", "broadcasts"}

local function carried(outbox)
  local text = redis.call("HGET", key("carried"), outbox)
  return text and cjson.decode(text) or {position = "0-0"}
end

local function save_carried(outbox, state) redis.call("HSET", key("carried"), outbox, cjson.encode(state)) end

local function entry_after(outbox, position) return redis.call("XRANGE", key(outbox), "(" .. position, "+", "COUNT", 1)[1] end

local function trim_through(outbox, position)
  local kept = entry_after(outbox, position)
  if not kept then return redis.call("XTRIM", key(outbox), "MAXLEN", 0) end
  redis.call("XTRIM", key(outbox), "MINID", field_in(kept[2], "body") or kept[1])
end

-- The outbox whose next entry is the oldest, its state, and that entry.
local function most_overdue()
  local oldest, its_state, its_entry
  for _, outbox in ipairs(OUTBOXES) do
    local state = redis.call("XLEN", key(outbox)) > 0 and carried(outbox)
    local entry = state and entry_after(outbox, state.position)
    if entry and not (oldest and before(its_entry[1], entry[1])) then oldest, its_state, its_entry = outbox, state, entry end
  end
  return oldest, its_state, its_entry
end
