--@include leases
--@include feed
--@include pages
--@include selection
-- Take a durable listener's next events. One worker at a time has a shard's, which keeps them in order.
-- `listeners` holds, for each group, the last position that it read and when it was last there.
-- Command  feed.ClaimEvents
-- Reply    for each event its id, fields and crashes; whether there is more; whether there was a gap

local function take_over(command, pending)
  local events, gap = {}, false
  for _, delivery in ipairs(pending) do
    if replied >= BUDGET then break end
    local entry = redis.call("XRANGE", key("feed"), delivery[1], delivery[1])[1]
    if entry then
      replied = replied + size_of(entry[2])
      redis.call("XCLAIM", key("feed"), command.group, command.worker, 0, entry[1], "RETRYCOUNT", delivery[4], "JUSTID")
      events[#events + 1] = {entry[1], with_input(entry[2]), delivery[4] - 1}
    else
      redis.call("XACK", key("feed"), command.group, delivery[1])
      gap = true
    end
  end
  return events, gap
end

local function take_new(command, position)
  local events, skipped = {}, {}
  local entries, more = page(PAGE, function(count)
    local found = redis.call("XREADGROUP", "GROUP", command.group, command.worker, "COUNT", count, "STREAMS", key("feed"), ">")
    found = found and found[1] and found[1][2] or NONE
    for _, entry in ipairs(found) do
      if selects(command.clauses, entry[2], command.group) then with_input(entry[2]) end
    end
    return found
  end, true)
  for _, entry in ipairs(entries) do
    if selects(command.clauses, entry[2], command.group) then
      events[#events + 1] = {entry[1], entry[2], 0}
    else
      skipped[#skipped + 1] = entry[1]
    end
  end
  if #skipped > 0 then redis.call("XACK", key("feed"), command.group, unpack(skipped)) end
  -- Trimming spares the last entry that a listener read, so if that is gone, later ones may be too.
  local gap = #entries > 0 and position ~= "0-0" and #redis.call("XRANGE", key("feed"), "-", position, "COUNT", 1) == 0
  return events, gap, #entries > 0 and entries[#entries][1] or position, more
end

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local state = redis.call("HGET", key("listeners"), command.group)
  if not state then return {"not_found", "the listener '" .. command.group .. "' was removed"} end
  local position = string.match(state, "%S+")
  local pending = redis.pcall("XPENDING", key("feed"), command.group, "-", "+", PAGE)
  if pending.err then
    -- Someone deleted the feed, and its groups with it.
    redis.call("XGROUP", "CREATE", key("feed"), command.group, position, "MKSTREAM")
    pending = {}
  end

  local events, gap, more = {}, false, false
  if #pending == 0 then
    events, gap, position, more = take_new(command, position)
  else
    for _, delivery in ipairs(pending) do
      if delivery[2] ~= command.worker and delivery[2] ~= "returned" then pending = nil end
    end
    if pending then events, gap = take_over(command, pending) end
    more = pending ~= nil
  end
  redis.call("HSET", key("listeners"), command.group, position .. " " .. whole(now()))
  if gap then
    local missed = "events may have been trimmed from shard " .. context.shard .. " of the feed before this listener read them"
    dead_letter("gap", command.group, {code = "gap", error = missed}, {position = position})
  end
  return {"ok", events, more and 1 or 0, gap and 1 or 0}
end)
