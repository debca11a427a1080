--@include sections
-- Count the agents in the smallest of some sections of the index.
-- Command  index.MeasureSections
-- Reply    that of those by name; that of those by time

return each(function(command)
  return {"ok", select(2, smallest(command.named, named_range, command)), (select(2, smallest(command.timed, timed_range, command)))}
end)
