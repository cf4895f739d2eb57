-- Adds items to a run. Repeating it changes nothing.
-- args: run, items (as much of each as the store reads);  ARGV[2]: the items in full

for _, item in ipairs(args.items) do
  local parent = state.get(args.run, item.parent)
  if parent and FINAL[parent.status] then return end
end
if state.get(args.run, ROOT) then flow.extend(args.run, args.items, ARGV[2]) end
