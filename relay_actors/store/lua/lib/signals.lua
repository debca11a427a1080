-- Hints for single processes. Those of a batch go in one message for each.

local signals = deferred(function(signals)
  for process, parts in pairs(signals) do
    redis.call("PUBLISH", context.channel .. "to:" .. process, table.concat(parts, "\n"))
  end
end)

-- A larger body is not pushed; whoever gets the hint reads it.
local PUSHED_BYTES = 16384

-- Sends a line to one process, which takes it as a hint to read. A wait's hint may bring what it waits for, as `body`.
local function signal(process, family, subject, body)
  local parts = signals[process]
  if not parts then
    parts = {}
    signals[process] = parts
  end
  parts[#parts + 1] = family .. "\t" .. subject .. "\t" .. (body and #body <= PUSHED_BYTES and body or "")
end

-- False for a process that has ended, or is just making its subscription. A node of a Cluster knows only its own.
local function may_be_listening(process)
  return context.cluster or redis.pcall("PUBSUB", "NUMSUB", context.channel .. "to:" .. process)[2] ~= 0
end
