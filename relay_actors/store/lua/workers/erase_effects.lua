--@include carried
-- Erase entries of the outbox that have been handed on, and are kept only in case their target fails over.
-- Command  effects.EraseEffects

return each(function(command)
  local handed_on = carried("outbox").position
  for _, position in ipairs(command.positions) do
    if not before(handed_on, position) then redis.call("XDEL", key("outbox"), position) end
  end
  return OK
end)
