#!/bin/sh
# Runs the binary in this machine's @botpace/cli package. A shell can replace itself with it, which
# Node 20 cannot, so signals and the exit code need no forwarding.
binary=$(node --eval '
const name = "@botpace/cli-" + process.platform + "-" + process.arch;
try {
  const paths = [require("node:fs").realpathSync(process.argv[1])];
  console.log(require.resolve(name + "/botpace", { paths }));
} catch {
  console.error("error: the package " + name + " is missing: install it beside botpace");
  process.exit(1);
}' "$0") && exec "$binary" "$@"
