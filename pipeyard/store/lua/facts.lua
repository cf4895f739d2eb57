-- What a format is told about an item.
-- args: run, item, upstream?
-- reply: facts {statuses?, upstream_failed, cancelled?, started}, unless the item has ended

local item = state.get(args.run, args.item)
if not item or FINAL[item.status] then return end
reply.facts = {upstream_failed = item.troubled or false, started = item.status ~= 'deciding'}
for _, id in ipairs(args.upstream or {}) do
  append(reply.facts, 'statuses', state.get(args.run, id).status)
end
for _, id in ipairs(flow.cancelled_around(item)) do append(reply.facts, 'cancelled', id) end
