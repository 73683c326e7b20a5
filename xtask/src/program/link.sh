#!/bin/sh
# Links the program with sbpf-linker. Some dependencies also declare a cdylib of their own, which
# nothing loads and which cannot be linked without the program's builtins: those get an empty file.
set -eu
previous=
for argument; do
  if [ "$previous" = -o ]; then output=$argument; fi
  previous=$argument
done
case $output in
  */libtranche_lock*.so) LD_LIBRARY_PATH=$SBPF_LLVM exec "$SBPF_LINKER" "$@" "$(dirname "$0")"/memcmp.ll ;;
  *) : >"$output" ;;
esac
