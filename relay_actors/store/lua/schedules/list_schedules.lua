-- Read a page of the names of this shard's schedules.
-- Command  schedules.ListSchedules
-- Reply    the names

return each(function(command)
  return {"ok", redis.call("ZRANGEBYLEX", key("schedules"), "(" .. (command.after or ""), "+", "LIMIT", 0, PAGE)}
end)
