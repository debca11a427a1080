--@include exit
-- Read a page of one generation's log. At its present end, register the waiter for more.
-- Command  agents.ReadLog
-- Reply    entries; "more", "end" (the exit has been read) or "wait"; the time;
--          if the page is in the archive: the last segment, where it ends, and where the page begins

return each(function(command)
  local head = head_of(command.agent)
  local marks = head.generation and marks_of(head, command.generation)
  if not marks then return no_agent(command.agent) end
  exit_if_overdue(head)
  local from = command.after and not before(command.after, marks.start) and "(" .. command.after or marks.start
  local cold = marks.exit and is_moved(marks, marks.exit) and marks or head
  if has_moved_from(cold, from) then return {"ok", NONE, "more", whole(now()), cold.segment, cold.moved, from} end
  local entries, more = read_page(key("log:", head.name), from, marks.exit or "+")
  local status = more and "more" or marks.exit and "end" or "wait"
  if status == "wait" and command.waiter then add_waiter(head, "log", command.waiter) end
  return {"ok", entries, status, whole(now())}
end)
