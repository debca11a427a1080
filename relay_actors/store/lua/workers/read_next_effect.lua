--@include carried
-- Read the oldest effect that has not been handed on.
-- Command  effects.ReadNextEffect
-- Reply    its time and its JSON, if there is one. A channel's message has none of its own.

return each(function()
  local _, _, entry = most_overdue()
  return entry and {"ok", time_of(entry[1]), field_in(entry[2], "effect")} or OK
end)
