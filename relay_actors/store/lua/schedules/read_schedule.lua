-- Read a schedule.
-- Command  schedules.ReadSchedule
-- Reply    the time; its fields, if it exists

return each(function(command)
  local flat = redis.call("HGETALL", key("schedule:", command.schedule))
  replied = replied + #(field_in(flat, "plan") or "")
  return {"ok", now(), flat}
end)
