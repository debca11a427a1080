--@include schedules
-- Remove a schedule and its timer. Its runs go on.
-- Command  schedules.RemoveSchedule
-- Reply    whether it was there

return each(function(command)
  local stored = key("schedule:", command.schedule)
  if command.if_absent and redis.call("EXISTS", stored) == 1 then return {"ok", 1} end
  unschedule(tick_timer(command.schedule))
  redis.call("ZREM", key("schedules"), command.schedule)
  return {"ok", redis.call("DEL", stored)}
end)
