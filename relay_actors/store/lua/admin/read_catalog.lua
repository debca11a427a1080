-- Read the catalog.
-- Command  reads.ReadCatalog
-- Reply    what workers have announced: each queue's name and description

return each(function() return {"ok", redis.call("HGETALL", key("catalog"))} end)
