--@include messages
-- Accept a message for an agent or a channel.
-- Command  messaging.Send
-- Events   message.created

return each(send)
