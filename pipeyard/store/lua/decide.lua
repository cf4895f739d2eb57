-- Applies a format's decision about an item.
-- args: run, item, cancelled (as the format was told), end_as?, reason, queue?, items?
-- ARGV[2]: the items in full

local item = state.get(args.run, args.item)
if not item or FINAL[item.status] then return end
if flow.is_cancelled(item) ~= args.cancelled then return flow.ask(item) end
state.stop_timer('ask', item)

if item.status ~= 'deciding' then
  -- It had been let through, and was asked about again because of a cancel.
  if args.end_as and args.cancelled then flow.stop(item, state.parent(item).stop) end
elseif args.end_as then
  flow.drop(item, args.end_as, {reason = args.reason})
else
  if args.queue then
    placement.unexpect(item)
    item.queue = args.queue
    placement.expect(item)
  end
  if args.items then flow.extend(args.run, args.items, ARGV[2]) end
  flow.admit(item)
end
