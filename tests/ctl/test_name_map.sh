#!/bin/bash
# A node-name map with an odd line is used, with a warning that names the line.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

printf '0x100 "top"\n0x200 # not yet racked\n' >map
printf '[manager]\nnode_name_map = map\n' >ibsmd.conf
ibsmd --check --config ibsmd.conf >check.log 2>&1 || fail "--check refuses the map"
check "--check warns" logged check 'warning: map:2: no name'

printf 'switchguid=0x100\nSwitch 2 "s"\n[1] "a"[1]\n[2] "b"[1]\nHca 1 "a"\nHca 1 "b"\n' >small.net
ibsmctl plan small.net --node-name-map map --root top >plan.log 2>&1 || fail "plan does not use the map"
check "plan warns" logged plan 'warning: map:2: no name'
