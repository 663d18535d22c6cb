#!lua flags=no-writes
-- Finds the commands that this user may not run. Unlike ACL DRYRUN, it needs no administrator's rights.
-- ARGV: whole commands, with spaces between their words.
-- Returns the names of those that the ACL denies, or that the server does not have.
local denied = {}
for _, command in ipairs(ARGV) do
  local words = {}
  for word in string.gmatch(command, "%S+") do
    words[#words + 1] = word
  end
  local isKnown, isPermitted = pcall(redis.acl_check_cmd, unpack(words))
  if not (isKnown and isPermitted) then
    denied[#denied + 1] = words[1]
  end
end
return denied
