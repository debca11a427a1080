--@include queues
-- Count what a queue holds.
-- Command  reads.ReadQueue
-- Reply    a queue's length; how many of its entries workers hold; how many wait for a rate;
--          the age in milliseconds of the oldest that no worker has read

return each(function(command) return {"ok", queue_counts(command.queue)} end)
