#!/bin/sh
# Cargo hashes the absolute paths of crates/desk and of the standard library into `-C metadata`, which decides symbol
# names and so the order of the code. Naming each crate by its package gives the same bytes in any directory.
case " $* " in
*" -Z force-unstable-if-unmarked "* | *" -Zforce-unstable-if-unmarked "*) graph=std ;;
*" --target "*) graph=plugin ;;
*) exec "$@" ;;
esac
for argument; do
  shift
  case $argument in metadata=*) argument=metadata=$graph-$CARGO_PKG_NAME-$CARGO_PKG_VERSION ;; esac
  set -- "$@" "$argument"
done
exec "$@"
