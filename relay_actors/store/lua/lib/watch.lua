--@include exit
-- Waiting for a milestone.

-- Gives the entry that ends the wait, or registers the waiter in the same breath, so that none slips between.
local function watch(command)
  local head = head_of(command.agent)
  local marks = head.generation and marks_of(head, command.generation)
  -- An agent's log keeps this code, by which its replay too knows that it went on to ask the archive.
  if not marks and context.archive and is_address(command.waiter) then return {"archived", no_agent(command.agent)[2]} end
  if not marks then return no_agent(command.agent) end
  -- A deadline must end its waits even when no worker is there to fire the timer.
  exit_if_overdue(head)
  local entry = milestone(head, marks, command.what, command.after)
  if entry then return {"ok", cjson.encode(entry)} end
  if marks.exit then return no_agent(command.agent) end
  add_waiter(head, command.what, command.waiter)
  if command.nested then make_nested(head) end
  return OK
end

local function unwatch(command)
  local head = head_of(command.agent)
  if head.awaited then remove_waiter(head, command.what, command.waiter) end
  return OK
end
