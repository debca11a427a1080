--@include moving
--@include pages
-- Read the next segment of a log. It never goes past a generation's exit, so that each run can be dropped alone.
-- Command  archive.ReadMovable
-- Reply    nothing if none may move; otherwise its entries, and the rest of `Movable` as JSON

local MOST_ENTRIES = 1024

local function run_at(head, position)
  local found, exit = head, head.start
  if not before(position, head.start) then return head end
  for generation, text in pairs(to_table(redis.call("HGETALL", key("past:", head.name)))) do
    local ended = string.match(generation, "^%x+$") and string.match(text, '"exit": ?"([%d-]+)"')
    if ended and not before(ended, position) and before(ended, exit) then
      found, exit = cjson.decode(text), ended
      found.generation = generation
    end
  end
  return found
end

-- The entries that `log_entry` may be asked for: by the field of `past:` that is to hold each, its position.
local function marked_in(head, run)
  local flat = {}
  for _, mark in ipairs(MILESTONES) do
    if run[mark] then flat[#flat + 1], flat[#flat + 2] = run[mark], run[mark] end
  end
  if run == head and head.cause ~= "completed" then flat[#flat + 1], flat[#flat + 2] = "input", head.replay_from end
  return flat
end

return each(function(command)
  local head, log = head_of(command.agent), key("log:", command.agent)
  local stop = head.generation and movable_through(head)
  local first = stop and redis.call("XRANGE", log, "-", stop, "COUNT", 1)[1]
  if not first then
    if stop then set(head, "superseded", nil) end
    if move_due(head) > now() then reschedule_move(head) end
    return OK
  end
  local run = run_at(head, first[1])
  local entries = read_page(log, "-", run.exit and is_within(run.exit, stop) and run.exit or stop, MOST_ENTRIES)
  set(head, "chain", head.chain or head.generation .. "." .. whole(now()))
  return {"ok", entries, marked_in(head, run), cjson.encode({
    chain = head.chain, previous = head.segment, after = head.moved, generation = run.generation, tenant = run.tenant,
    read_at = whole(now()), last_size = whole(size_of(entries[#entries][2])),
  })}
end)
