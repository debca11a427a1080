--@include heads
--@include feed
-- Messages that an agent exits without reading are dead letters. They also stay in its inbox, for a retry, which
-- takes the letters back. `head.letters` has the first and the last of their positions.

local function each_entry(stream, from, to, visit)
  repeat
    local entries = redis.call("XRANGE", stream, from, to, "COUNT", PAGE)
    for _, entry in ipairs(entries) do
      visit(entry[1], to_table(entry[2]))
      from = "(" .. entry[1]
    end
  until #entries < PAGE
end

local function dead_letter_unread(head)
  local failure = {code = "unread", error = "the agent '" .. head.name .. "' exited (" .. head.cause .. ") without reading it"}
  local first, last
  each_entry(key("inbox:", head.name), "-", "+", function(_, message)
    -- A channel keeps its own messages, and the sender of a request, whose id ends in "?", hears of the exit.
    if message.type == "message" and not message.channel and string.sub(message.message_id, -1) ~= "?" then
      message.type, message.to = "send", head.name
      last = dead_letter("effect", head.name, failure, message)
      first = first or last
    end
  end)
  set(head, "letters", first and first .. " " .. last)
end

-- A letter that is gone was discarded, or pushed out; its message is still in the inbox all the same.
local function take_letters_back(head)
  -- An import into another number of shards keeps a letter's millisecond, and raises its sequence number.
  local first, last = string.match(head.letters, "(%S+) (%d+)")
  each_entry(key("dead"), first, last, function(position, letter)
    if letter.name == head.name and letter.code == "unread" then delete_dead_letter(position) end
  end)
end
