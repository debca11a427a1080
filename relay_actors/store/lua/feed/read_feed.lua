--@include feed
--@include pages
--@include selection
-- Read a page of the feed for a listener that keeps its own position. With no position, give the present one.
-- Command  feed.ReadFeed
-- Reply    the entries that may match; the new position; whether there is more; the last position that was trimmed

return each(function(command)
  local trimmed = redis.call("HGET", key("dropped"), "feed") or "0-0"
  if not command.after then
    local last = redis.call("XREVRANGE", key("feed"), "+", "-", "COUNT", 1)[1]
    return {"ok", {}, last and last[1] or trimmed, 0, trimmed}
  end
  local selected, entries, more = {}, read_page(key("feed"), "(" .. command.after, "+")
  local position, start = command.after, replied
  for _, entry in ipairs(entries) do
    if selects(command.clauses, entry[2]) then selected[#selected + 1] = {entry[1], with_input(entry[2])} end
    position = entry[1]
    if replied - start >= BUDGET then
      more = true
      break
    end
  end
  return {"ok", selected, position, more and 1 or 0, trimmed}
end)
