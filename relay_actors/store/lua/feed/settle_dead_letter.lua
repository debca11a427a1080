--@include feed
-- Delete a dead letter. With `event`, first put that back on the feed, for the one listener that failed on it.
-- Command  dead_letters.SettleDeadLetter
-- Reply    whether it was there

return each(function(command)
  local deleted = delete_dead_letter(command.position)
  if deleted == 1 and command.event then publish(unpack(command.event)) end
  return {"ok", deleted}
end)
