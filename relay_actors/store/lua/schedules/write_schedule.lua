--@include schedules
-- Write a schedule, unless it has changed since it was read, and start the runs of its ticks in the same breath.
-- Command  schedules.WriteSchedule
-- Reply    whether it is written

return each(function(command)
  local stored = key("schedule:", command.schedule)
  local revision = redis.call("HGET", stored, "revision") or nil
  if revision == command.revision then return {"ok", 1} end
  if revision ~= command.replaces then return {"ok", 0} end

  redis.call("HSET", stored, unpack(copy_fields({}, command, {"revision", "progress", "plan", "declared"})))
  store_field(stored, "running", command.running)
  store_field(stored, "waiting", command.waiting and "1")
  if not revision then redis.call("ZADD", key("schedules"), 0, command.schedule) end
  local effect = tick_timer(command.schedule)
  if command.due then schedule(effect, command.due - now()) else unschedule(effect) end
  for _, run in ipairs(command.runs or NONE) do emit_json(run) end
  return {"ok", 1}
end)
