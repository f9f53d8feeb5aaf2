#!/bin/sh
# Fails if some of the given object files use each other's symbols in a circle. tsort then names them.
# Usage: layers.sh OBJECT...
set -eu
symbols=$(nm -A -g -P "$@")
echo "$symbols" | awk '
  $3 == "U" { users[$2] = users[$2] " " $1; next }
  { home[$2] = $1 }
  END {
    for (symbol in users)
      if (symbol in home)
        for (i = split(users[symbol], user, " "); i > 0; i--)
          print user[i], home[symbol]
  }' | tsort >/dev/null
