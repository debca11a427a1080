-- Tell which workers have a connection that shows them to be alive. With none named, ask about those next in line.
-- Command  workers.RollCall
-- Reply    each worker, and how many such connections it has

-- Enough that someone is left to notice, and so few that a fleet's cost does not grow with its square.
local WATCHED = 16

local function next_in_line(worker)
  local all, found, own = redis.call("ZRANGEBYSCORE", key("workers"), 1, "+inf"), {}, 0
  table.sort(all)
  for i, other in ipairs(all) do
    if other == worker then own = i end
  end
  for step = 0, math.min(WATCHED, #all - 1) - 1 do found[step + 1] = all[(own + step) % #all + 1] end
  return found
end

return each(function(command)
  local peers, channels, reply = command.peers or next_in_line(command.worker), {}, {}
  for i, peer in ipairs(peers) do channels[i] = context.channel .. "alive:" .. peer end
  -- Where this is not allowed nobody is ever seen, and so only leases count.
  local counts = #peers > 0 and redis.pcall("PUBSUB", "NUMSUB", unpack(channels))
  for i, peer in ipairs(peers) do reply[i] = {peer, counts[2 * i] or 0} end
  if command.joining then redis.call("PUBLISH", context.channel .. "workers", "") end
  return {"ok", reply}
end)
