#!/bin/bash
# The checks of the other scenarios fail when they should.

# shellcheck source=tests/kernel/lib.sh
. tests/kernel/lib.sh
# shellcheck source=tests/kernel/log.sh
. "$srcdir/tests/kernel/log.sh"

# stays_broken PATTERN: whether hosts have this complaint once they have had their usual time.
stays_broken() {
	sleep "$patience"
	prints "$1" not hosts_work
}

fabric_start host0 host8 host31
manager_start
eventually "hosts work" hosts_work

ibsmlab cut-multicast leaf7 host31
check "a port missing from an MFT is noticed" stays_broken '2 of 3 hosts answered'
ibsmctl sweep >/dev/null
eventually "a sweep mends it" hosts_work

ibsmlab noise reregister-loss 100%
systemctl restart ibsmd
eventually "the manager restarts, and no host is told to register again" says ibsmd 'the subnet is up'
sleep 60 # for which it keeps the trees that it found
check "that is noticed" stays_broken 'hosts answered'

ibsmlab noise reregister-loss 0
systemctl restart ibsmd
eventually "a restart that tells them mends it" hosts_work

# Only host31 joins again, and so only it learns the new Q_Key.
ibsmlab noise reregister-loss 100%
configure <<-END
	[partition default]
	full = all
	ipoib = no

	[multicast broadcast]
	mgid = ff12:401b:ffff::ffff:ffff
	qkey = 0x1234
END
systemctl reload ibsmd
interface_restart host31
check "a host with another Q_Key is noticed" stays_broken '2 of 3 hosts answered'
interface_restart host0
interface_restart host8
eventually "hosts work once all have it" hosts_work

check "the kernel has had no complaint" kernel_log_is_clean
echo '<4>a planted warning' >/dev/kmsg
check "a warning in the kernel's log is noticed" prints 'planted warning' not kernel_log_is_clean
