--@include queues
-- New agents that must wait for a rate stay pending under this consumer, where they hold up no agent that resumes.

local ASIDE = "aside"

local function take_aside(command)
  local queue, entries = key(command.queue), {}
  for _, pending in ipairs(redis.pcall("XPENDING", queue, GROUP, "-", "+", command.count, ASIDE)) do
    entries[#entries + 1] = redis.call("XCLAIM", queue, GROUP, command.worker, 0, pending[1])[1]
  end
  return entries
end
