-- Add to the records that a fork is to begin with. They go by themselves if its spawn never comes.
-- Command  agents.Seed

local KEPT_MS = 600000

return each(function(command)
  local seed = key("seed:", command.generation)
  if redis.call("XLEN", seed) == command.first - 1 then
    for i, fields in ipairs(command.entries) do redis.call("XADD", seed, "1-" .. whole(command.first + i - 1), unpack(fields)) end
  end
  redis.call("PEXPIRE", seed, KEPT_MS)
  return OK
end)
