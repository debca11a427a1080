-- Read a page of the limits that workers have declared, or of the numbers that were set for them.
-- Command  limits.ReadLimits
-- Reply    the cursor of the next page, or "0"; fields and their JSON

return each(function(command)
  return {"ok", unpack(redis.call("HSCAN", key(command.overrides and "overrides" or "limits"), command.cursor, "COUNT", PAGE))}
end)
