--@include heads
--@include pages
-- Read a page of a log, whichever generations it is of.
-- Command  agents.ReadEntries
-- Reply    entries; whether there may be more; if the page is in the archive: the last segment, and where it ends.
--          Nothing if there is no such agent.

return each(function(command)
  local head = head_of(command.agent)
  if not head.generation then return OK end
  if has_moved_from(head, command.start) then return {"ok", NONE, 1, head.segment, head.moved} end
  local entries, more = read_page(key("log:", head.name), command.start, command.stop)
  return {"ok", entries, more and 1 or 0}
end)
