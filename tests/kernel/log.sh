# shellcheck shell=bash

# Whether the kernel has logged no warning, nor anything worse, since it was last asked.
kernel_log_is_clean() {
	! dmesg --read-clear --level=emerg,alert,crit,err,warn | sed 's/^/FAIL: the kernel says: /' | grep .
}
