-- Note that a suspect has started, "alone" or "shared"; with neither, that it no longer runs. See lib/crashes.lua.
-- Command  workers.NoteSuspect

return each(function(command)
  store_field(key("trials"), command.queue .. "\t" .. command.entry, command.running)
  return {"ok"}
end)
