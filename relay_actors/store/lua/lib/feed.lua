-- The shard's public events, and its dead letters.

local feed, feed_grew = key("feed"), false

local function publish(...)
  feed_grew = true
  return redis.call("XADD", feed, "*", ...)
end

finally(function()
  if feed_grew then redis.call("PUBLISH", context.channel .. "feed", context.shard) end
end)

-- A call's progress events share one copy of a large input: see `publish_progress` in lib/calls.lua.
local function with_input(flat)
  if flat[2] == "action.progress" and not field_in(flat, "input") then
    local input = redis.call("HGET", key("inputs"), field_in(flat, "invocation_id") or "") or "null"
    flat[#flat + 1], flat[#flat + 2], replied = "input", input, replied + #input
  end
  return flat
end

local ERROR_FIELDS = {"code", "error", "error_type", "traceback"}

local OWNERSHIP = {"tenant", "labels"}

-- `work` is what it takes to send it again. The letter has its tenant and labels, or its `owner`'s. Gives its position.
local function dead_letter(what, name, failure, work, owner)
  local fields = copy_fields({"type", what, "name", name, "work", cjson.encode(work)}, failure, ERROR_FIELDS)
  copy_fields(fields, owner or work, OWNERSHIP)
  local excess = redis.call("XLEN", key("dead")) + 1 - context.max_dead_letters
  if excess > 0 then redis.call("HINCRBY", key("dropped"), "dead_letters", whole(excess)) end
  return redis.call("XADD", key("dead"), "MAXLEN", whole(context.max_dead_letters), "*", unpack(fields))
end

local function delete_dead_letter(position)
  local deleted = redis.call("XDEL", key("dead"), position)
  if deleted == 1 and redis.call("XLEN", key("dead")) == 0 then redis.call("HDEL", key("dropped"), "dead_letters") end
  return deleted
end
