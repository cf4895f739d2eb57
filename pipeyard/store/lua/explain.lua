-- Why each of some items is not running yet.
-- args: run, items
-- reply: reasons? (pairs of id and text)

for _, id in ipairs(args.items) do
  local item = state.get(args.run, id)
  local reason = item and (item.place and locks.explain(item) or placement.explain(item))
  if reason then append(reply, 'reasons', {id, reason}) end
end
