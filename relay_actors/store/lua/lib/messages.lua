--@include exit
--@include reactions
-- Messages to agents and channels. `members:#CHANNEL` holds a name and a generation for each member.

local MESSAGE_FIELDS = {"message_id", "sender", "sender_type", "sender_kind", "channel", "thread", "mentions", "data_type", "headers", "sent", "data", "metadata"}

-- A shard that fails over can commit a message again, under the same id, after it was delivered.
local REPEATS_MS = 100000

local function post_message(head, message)
  fire_timers_due_by(head, tonumber(message.sent))
  if message.nested then make_nested(head) end
  post(head, copy_fields({"type", "message"}, message, MESSAGE_FIELDS))
  count_mail(head, 1)
end

local function to_agent(message)
  local head = head_of(message.to)
  if not head.generation then return no_agent(message.to) end
  if spared(head, message) then return spared(head, message) end
  if head.actor then return {"conflict", "'" .. head.name .. "' is a stateful actor: call one of its actions"} end
  if not is_live(head, message.generation or head.generation) then
    return {"agent_exited", "the agent '" .. head.name .. "' has exited, and takes no more messages"}
  end
  local refusal = inbox_full(head)
  if not refusal then post_message(head, message) end
  message.tenant, message.labels = head.tenant, head.labels
  return refusal
end

local function to_channel(message)
  message.channel = message.to
  local fields, copies = copy_fields({}, message, MESSAGE_FIELDS), {}
  redis.call("XADD", key("channel:" .. message.to), "MAXLEN", whole(context.max_channel_history), "*", unpack(fields))
  trim_reactions(message.to)
  for _, member in ipairs(redis.call("SMEMBERS", key("members:" .. message.to))) do
    local agent, generation = string.match(member, "(.*)\t(.*)")
    if not (message.sender_type == "agent" and message.sender == agent) then
      copies[#copies + 1] = {type = "mail", agent = agent, generation = generation, message_id = message.message_id}
    end
  end
  broadcast(to_table(copy_fields(fields, message, {"nested"})), copies)
end

local function send(message)
  local receipt = message.remember and key("sent:" .. message.message_id)
  local earlier = receipt and redis.call("GET", receipt)
  if earlier then
    if same_input(earlier ~= "" and earlier, message.digest) then return {"ok"} end
    return {"conflict", "this idempotency key was used before for another message to '" .. message.to .. "'"}
  end
  if FULL then return NO_ROOM end
  message.sent = whole(math.min(now(), message.at or now()))
  local refusal = (string.sub(message.to, 1, 1) == "#" and to_channel or to_agent)(message)
  if refusal then return refusal end
  local remember = message.keyed and receipt and math.max(message.remember, context.call_retention) or message.remember
  if receipt then redis.call("SET", receipt, message.digest or "", "PX", whole(remember)) end
  local event = copy_fields({"type", "message.created", "to", message.to}, message, MESSAGE_FIELDS)
  publish(unpack(copy_fields(event, message, OWNERSHIP)))
  return {"ok"}
end

-- One member's copy of a channel's message.
local function mail(command)
  local head = head_of(command.agent)
  if not is_live(head, command.generation) then return {"ok"} end
  if command.message_id then
    local copied = key("sent:copies:", command.message_id)
    if redis.call("SADD", copied, head.name) == 0 then return OK end
    redis.call("PEXPIRE", copied, whole(REPEATS_MS))
  end
  local refusal = inbox_full(head)
  if not refusal then post_message(head, command.message) end
  return refusal or {"ok"}
end

local function left_key(command) return key("left:" .. command.channel .. "\t" .. command.generation) end

local function add_member(command)
  local members = key("members:" .. command.channel)
  local member = command.agent .. "\t" .. command.generation
  if redis.call("SISMEMBER", members, member) == 1 then return {"ok"} end
  if FULL then return NO_ROOM end
  if redis.call("SCARD", members) >= context.max_channel_members then
    return {"limit_exceeded", command.channel .. " is full: max_channel_members is " .. context.max_channel_members}
  end
  redis.call("SADD", members, member)
  emit({type = "joined", channel = command.channel, agent = command.agent, generation = command.generation, member = true})
  return {"ok"}
end

-- A join that a spawn queued has nobody to reply to. It can come after a client's leave, and must not undo it.
local function join(command)
  if not command.reply_to and redis.call("EXISTS", left_key(command)) == 1 then return {"ok"} end
  return add_member(command)
end

local function leave(command)
  if redis.call("SREM", key("members:" .. command.channel), command.agent .. "\t" .. command.generation) == 1 then
    emit({type = "joined", channel = command.channel, agent = command.agent, generation = command.generation})
  end
  return {"ok"}
end

-- The head lists an agent's channels so that its exit leaves them. One that exited meanwhile leaves now.
local function joined(command)
  local head = head_of(command.agent)
  if is_live(head, command.generation) then
    set(head, "channels", (command.member and with_line or without_line)(head.channels, command.channel))
  elseif command.member then
    emit({type = "leave", channel = command.channel, agent = command.agent, generation = command.generation})
  end
  return {"ok"}
end
