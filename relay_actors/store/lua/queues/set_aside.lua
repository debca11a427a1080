--@include queues
-- Hand back claimed entries, to wait in a section of their lines; with a `tenant`, until that has permits again.
-- Command  workers.SetAside

return each(function(command)
  local queue, section = command.queue, command.section or ""
  for _, entry in ipairs(command.entries) do
    if holder(queue, entry) == command.worker then set_aside(queue, section, entry) end
  end
  if command.tenant then hold_back(queue, section, command.tenant) end
  return OK
end)
