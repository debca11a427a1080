--@include cancel
-- Cancel an open call, and tell its worker.
-- Command  calls.Cancel
-- Reply    whether the call has ended as cancelled
-- Events   action.failed

return each(cancel)
