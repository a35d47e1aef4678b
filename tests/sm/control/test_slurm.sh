#!/bin/bash
# The scripts for slurmctld, with what it puts in their environment; and the same jobs offline.

# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

# hook SCRIPT ID HOSTS [COMMENT]
hook() {
	env -i PATH="$work/bin:$PATH" SLURM_JOB_ID="$2" SLURM_JOB_NODELIST="$3" SLURM_JOB_COMMENT="${4:-}" \
		"$srcdir/etc/slurm/$1" >hook.out 2>&1 || fail "$1 failed for job $2"
	[[ ! -s hook.out ]] || fail "$1 said: $(cat hook.out)"
}

mkdir bin
printf '#!/bin/sh\nexec "%s" --socket "%s" "$@"\n' "$(command -v ibsmctl)" "$work/sm.sock" >bin/ibsmctl
printf '#!/bin/sh\necho "$*" >>"%s"\n' "$work/syslog" >bin/logger
chmod +x bin/*

hook prolog 1 'host[4,8]'
prints 'job 1 is not routed' cat syslog || fail "a missing daemon was not logged"
hook epilog 1 'host[4,8]'

lab_start fat2,radix=8
ibsmd_start sm host0
ibsmd_wait_up sm
hook prolog 2 'host[4,8]'
hook prolog 3 'host[5,12-13]' 'x ibsm=all-to-all'
prints '^slurm-2 +ring +2 ' ctl sm jobs || fail "job 2 is not listed"
prints '^slurm-3 +all-to-all +3 ' ctl sm jobs || fail "job 3 is not listed"
hook epilog 2 'host[4,8]'
! prints slurm-2 ctl sm jobs || fail "job 2 is still listed"

signal sm STOP
hook prolog 4 'host[6,16]'
signal sm CONT
prints 'job 4 is not routed: no answer' cat syslog || fail "a stuck daemon was not logged"

printf '\xef\xbb\xbf# id hosts\r\n1 host[4,8]\r\n\r\n2\thost5 host12' >saved.jobs
prints '^ring +50.0% +50.0% +100.0% +100.0%' ibsmctl plan fat2,radix=8 --jobs saved.jobs ||
	fail "plan does not show the gain"
printf '1 host4,host8\n2 host[5-\n' >bad.jobs
! ibsmctl plan fat2,radix=8 --jobs bad.jobs 2>bad.out || fail "a bad host list was taken"
prints 'bad.jobs:2: in the host list' cat bad.out || fail "the line was not named"
