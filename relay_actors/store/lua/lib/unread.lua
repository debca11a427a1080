--@include heads
--@include feed
--@include outbox
--@include pages
-- Messages that an agent exits without reading are dead letters. They also stay in its inbox, for a retry, which
-- takes the letters back. `head.letters` has the first and the last of their positions.

-- Deals with a page of the inbox. Gives its last position, if there may be more.
local function dead_letter_page(head, after)
  local failure = {code = "unread", error = "the agent '" .. head.name .. "' exited (" .. head.cause .. ") without reading it"}
  local entries, more = read_page(key("inbox:", head.name), "(" .. after, "+")
  for _, entry in ipairs(entries) do
    local message = to_table(entry[2])
    -- A channel keeps its own messages, and the sender of a request, whose id ends in "?", hears of the exit.
    if message.type == "message" and not message.channel and string.sub(message.message_id, -1) ~= "?" then
      message.type, message.to = "send", head.name
      local letter = dead_letter("effect", head.name, failure, message, head)
      set(head, "letters", string.match(head.letters or letter, "%S+") .. " " .. letter)
    end
  end
  return more and entries[#entries][1]
end

local function finish_unread(head)
  while head.unread_after do set(head, "unread_after", dead_letter_page(head, head.unread_after)) end
end

-- A long inbox goes a page at a time. `unread_after` is how far that has come.
local function dead_letter_unread(head, after)
  set(head, "unread_after", dead_letter_page(head, after))
  if context.format == 1 then finish_unread(head) end -- Its workers would stop at an effect that they do not know.
  if head.unread_after then emit({type = "unread", agent = head.name}) end
end

local function dead_letter_next_page(effect)
  local head = head_of(effect.agent)
  if head.unread_after then dead_letter_unread(head, head.unread_after) end
  return OK
end

-- Whatever is left must not be lost with the inbox.
local function drop_inbox(head)
  finish_unread(head)
  redis.call("UNLINK", key("inbox:", head.name))
end

-- A letter that is gone was discarded, or pushed out; its message is still in the inbox all the same.
local function take_letters_back(head)
  -- An import into another number of shards keeps a letter's millisecond, and raises its sequence number.
  local first, last = string.match(head.letters, "(%S+) (%d+)")
  repeat
    local entries, more = read_page(key("dead"), first, last)
    for _, entry in ipairs(entries) do
      local is_own = field_in(entry[2], "name") == head.name and field_in(entry[2], "code") == "unread"
      if is_own then delete_dead_letter(entry[1]) end
      first = "(" .. entry[1]
    end
  until not more
end
