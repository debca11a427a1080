--@include archive
-- List a log that was written before the namespace had an archive, or whose time the settings have changed.
-- Command  archive.Enrol

return each(function(command)
  local head = head_of(command.agent)
  if not head.generation or head.moved == head.last then return OK end
  if head.state ~= "exited" then supersede(head) end
  schedule_move(head)
  return OK
end)
