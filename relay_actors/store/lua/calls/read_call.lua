--@include calls
-- Read a call's record, and wait on it if it is open, or stop waiting.
-- Command  calls.ReadCall
-- Reply    the record, unless it is now waited on

return each(function(command)
  local record, text = load_call(command.call)
  if not record then return {"not_found", "there is no invocation " .. command.call .. ", or it has expired"} end
  if command.waiter and is_open(record) then
    local waiters = (command.leaving and without_line or with_line)(record.waiters, command.waiter)
    if waiters ~= record.waiters then
      record.waiters = waiters
      save_call(command.call, record)
    end
    return OK
  end
  return {"ok", text}
end)
