--@include pages
-- Remove the filings that the archive has, and read those that come next.
-- Command  archive.ReadFilings
-- Reply    entries; the time

return each(function(command)
  -- By id, and not by a range: after a failover, one may hold entries that nobody has read.
  if command.done then redis.call("XDEL", key("filings"), unpack(command.done)) end
  return {"ok", (read_page(key("filings"), "-", "+", command.count)), whole(now())}
end)
