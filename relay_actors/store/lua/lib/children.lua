--@include heads
--@include outbox
-- What an agent's exit takes with it.
--
-- `children:NAME` lists each attached, running child as its name and generation, and each awaited call as the effect
-- that cancels it. The score is the serial of the generation that listed it.

-- An agent that was stopped should cause nothing more. One that ended by itself may have left its calls on purpose.
local STOPPED = {released = true, deadline = true, budget = true}

-- The releases follow the spawns in one outbox, so a child whose spawn is still on its way is released too.
-- A long list goes a page at a time. `ended` has the `serial` and `lineage` of the generation, and if it was `stopped`.
local function release_children(name, ended)
  local children = redis.call("ZRANGEBYSCORE", key("children:" .. name), "-inf", ended.serial, "LIMIT", 0, PAGE)
  for _, child in ipairs(children) do
    local subject, generation = string.match(child, "(.*)\t(.*)")
    if generation ~= "" then
      emit({type = "release", agent = subject, generation = generation, reason = "its parent '" .. name .. "' exited"})
    elseif ended.stopped then
      emit_json(subject)
    end
  end
  if #children > 0 then redis.call("ZREM", key("children:" .. name), unpack(children)) end
  if #children == PAGE then
    emit({type = "orphans", agent = name, serial = ended.serial, lineage = ended.lineage, stopped = ended.stopped})
  end
end

local function release_next_page(effect)
  local head = head_of(effect.agent)
  -- A retry has attached to those that are left by now, and its own exit will release them.
  local is_retried = head.has_children and head.lineage == effect.lineage and head.serial ~= effect.serial
  if not is_retried then release_children(effect.agent, effect) end
  return OK
end

-- Has a listed child follow its parent's pause or cancel. A cancelled one's end takes it off the list.
local function pass_down(head, child)
  local name, generation = string.match(child, "(.*)\t(.*)")
  if generation == "" then return end
  if head.cancel == "children" then
    local reason, address = "its parent '" .. head.name .. "' was cancelled", head.name .. "\t" .. head.generation .. "\t\t" .. child
    emit({type = "cancel_agent", agent = name, generation = generation, reason = reason, grace = tonumber(head.grace), tell = address})
  else
    emit({type = "pause_above", agent = name, generation = generation, paused = is_paused(head) or nil})
  end
end

-- Asks an agent's parent to list a child, its own or a descendant, that was retried from outside `since` that time.
-- `attached` is the parent's lap in which it was spawned, or "no". Format 1 lacks it, and attached is the safe guess.
local function rejoin_parent(head, child, generation, since, is_stranded)
  if not head.parent or head.attached == "no" then return end
  emit({
    type = "adopt", agent = head.parent, lineage = head.parent_lineage, child = child, generation = generation, since = since,
    lap = not is_stranded and (head.attached or "0") or nil,
  })
end

local function adopt(effect)
  local head, since = head_of(effect.agent), tonumber(effect.since)
  local is_parent, has_exited = head.lineage == effect.lineage, head.state == "exited"
  -- An exit or a replacement that came after the retry, but ahead of this, missed the child.
  local missed = tonumber(is_parent and string.match(head.exit or "0", "%d+") or head.spawned_at or 0) >= since
  -- No ancestor's retry reaches a child from before a `continue_as_new`, so its own retry must stand.
  local is_stranded = effect.lap ~= (head.lap or "0")
  if missed or (is_parent and STOPPED[head.cause or ""] and not is_stranded) then
    local reason = "its parent '" .. head.name .. "' exited"
    emit({type = "release", agent = effect.child, generation = effect.generation, reason = reason})
  elseif is_parent then
    -- One that has ended still has its budget, and the next ancestor may be alive.
    redis.call("ZADD", key("children:" .. head.name), head.serial, effect.child .. "\t" .. effect.generation)
    set(head, "has_children", 1)
    if is_paused(head) or head.cancel == "children" then pass_down(head, effect.child .. "\t" .. effect.generation) end
    if has_exited then rejoin_parent(head, effect.child, effect.generation, effect.since, is_stranded) end
  end
  return OK
end
