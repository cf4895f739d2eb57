-- Applies a format's decision about an item.
-- args: run, item, cancelled (how many scopes, as the format was told), end_as?, reason, outputs?,
--       placement? {queue, demands?, timeout?}, items?
-- ARGV[2]: the items in full

local item = state.get(args.run, args.item)
if not item or FINAL[item.status] then return end
if #flow.cancelled_around(item) ~= args.cancelled then return flow.ask(item) end
state.stop_timer('ask', item)
local stop = state.parent(item).stop

if item.status ~= 'deciding' then
  -- It had been let through, and was asked about again because of a cancel.
  if args.end_as and stop then flow.stop(item, stop) end
elseif args.end_as then
  local reason = args.end_as == 'cancelled' and stop and stop.reason or args.reason
  flow.drop(item, args.end_as, {reason = reason, outputs = args.outputs})
else
  if args.placement then placement.change(item, args.placement) end
  if args.items then flow.extend(args.run, args.items, ARGV[2]) end
  flow.admit(item)
end
