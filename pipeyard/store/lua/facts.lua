-- What a format is told when it is asked about an item.
-- args: run, item, needs?
-- reply: facts {statuses?, upstream_failed, cancelled}, unless the item is past deciding

local item = state.get(args.run, args.item)
if not item or FINAL[item.status] then return end
reply.facts = {upstream_failed = item.troubled or false, cancelled = flow.is_cancelled(item)}
for _, id in ipairs(args.needs or {}) do
  append(reply.facts, 'statuses', state.get(args.run, id).status)
end
