--@include carried
-- Note that every shard has what an outbox has sent it, and drop the entries that they have had for long enough.
-- Command  effects.ConfirmOutbox

return each(function(command)
  local state = carried(command.outbox)
  local mark = state.mark
  if before(state.position, command.position) then return OK end
  if mark and (now() - mark.at < command.keep or before(command.position, mark.position)) then return OK end
  if mark then
    trim_through(command.outbox, mark.position)
    state.gone = mark.sent
  end
  state.mark = {position = command.position, sent = command.sent, at = now()}
  save_carried(command.outbox, state)
  return OK
end)
