#!/bin/bash
# A node-name map with an odd line is used, with a warning that names the line.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

printf '0x100 "top"\n0x200 # not yet racked\n' >map
printf '[manager]\nnode_name_map = map\n' >ibsmd.conf
ibsmd --check --config ibsmd.conf >check.log 2>&1 || fail "--check refuses the map"
check "--check warns" logged check 'warning: map:2: no name'
