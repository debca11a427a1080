--@include inbox
-- Stopping the turn of a chat.
--
-- A chat's head has `turn`: the operation that waits for the stop of its running turn, or BETWEEN_TURNS. A stop is
-- that operation's outcome, so one that comes too late reaches no other turn. `stopping` keeps a stop for the turn of
-- the oldest message that waits.

local BETWEEN_TURNS = "-"

local function post_stop(head)
  if head.stopped_turn == head.turn then return end
  set(head, "stopped_turn", head.turn)
  post_outcome(head, head.turn, {value = "null"})
end

local function enter_turn(head, turn)
  set(head, "turn", turn)
  if head.stopping and turn ~= BETWEEN_TURNS then
    set(head, "stopping", nil)
    post_stop(head)
  end
end

local function stop_turn(command)
  local head = head_of(command.agent)
  if not is_live(head, command.generation) then return {"ok", 0} end
  if spared(head, command) then return spared(head, command) end
  if head.stop_id == command.id then return {"ok", 1} end
  -- One that has parked without saying that it is a chat is none.
  local may_be_chat = head.turn or head.state ~= "parked"
  if head.turn and head.turn ~= BETWEEN_TURNS then
    post_stop(head)
  elseif may_be_chat and tonumber(head.mail or 0) > 0 then
    set(head, "stopping", 1)
  else
    return {"ok", 0}
  end
  set(head, "stop_id", command.id)
  return {"ok", 1}
end
