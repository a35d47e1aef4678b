#!/bin/bash
# What "make install" leaves, and whether systemd accepts it.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

root=$work/root

run_make() {
	MAKEFLAGS='' make -s -C "$builddir" DESTDIR="$root" "$1" >make.log 2>&1
}

installed() {
	find "$root" -path "$1" | grep .
}

# systemd-analyze only warns of a setting that it does not know, so it must be silent too.
verify() {
	SYSTEMD_UNIT_PATH=$work/units: systemd-analyze verify --man=no --recursive-errors=no "$1" >verify.log 2>&1 &&
		! grep ibsmd verify.log
}

run_make install
conf=$(installed '*/etc/ibsmd/ibsmd.conf')
check "the installed configuration is valid" prints valid ibsmd --check --config "$conf" --state-dir unused

mkdir units
for unit in ibsmd.service ibsmd@.service; do
	sed "s|^\(Exec[A-Za-z]*=\)/|\1$root/|" "$(installed "*/systemd/system/$unit")" >"units/$unit"
done
check "systemd accepts the unit" verify ibsmd.service
check "and the template" verify ibsmd@mlx5_0.service
check "it rates the unit as well confined" prints 'exposure level.* OK' \
	systemd-analyze security --offline=yes --threshold=20 units/ibsmd.service
sed -i 's/^WatchdogSec/WatchdogSeconds/' units/ibsmd.service
check "it would notice a mistake" not verify ibsmd.service

# systemctl_reload UNIT: runs its ExecReload= lines, as the instance absent0 with %t here.
systemctl_reload() {
	sed -n "s|%t|$work|g; s|%i|absent0|g; s|^ExecReload=||p" "units/$1" >reload.sh
	MAINPID=${pids[sm]} bash -e reload.sh >reload.log 2>&1
}

# reloads_are_judged UNIT WHEN
reloads_are_judged() {
	printf '[manager]\nnode_name_map = absent\n' >sm.conf
	check "$1: a refused reload fails $2" not systemctl_reload "$1"
	check "with its cause" logged reload 'node_name_map: .*old configuration stays'
	rm sm.conf
	check "so does that of a vanished file" not systemctl_reload "$1"
	printf '[manager]\npriority = 9\n' >sm.conf
	check "a good one succeeds" systemctl_reload "$1"
}

lab_start fat2,radix=4
for unit in ibsmd.service:ibsmd ibsmd@.service:ibsmd-absent0; do
	socket=$work/${unit#*:}/ibsmd.sock unit=${unit%:*}
	check "$unit starts after the vendor's drivers" grep -qx After=openibd.service "units/$unit"
	lab_do link-down host0:1
	: >sm.conf
	ibsmd_start sm host0 --socket "$socket"
	await logged sm-notify '^READY=1$'
	reloads_are_judged "$unit" "while the daemon waits for a port"
	lab_do link-up host0:1
	ibsmd_wait_up sm
	check "and is in force once the port is there" prints 'priority 9 ' on host7 sminfo
	reloads_are_judged "$unit" "while it manages the subnet"
	ibsmd_stop sm
done

mkdir -p system/etc
check "the user can be made" prints "user 'ibsmd'" \
	systemd-sysusers --dry-run --root="$work/system" "$(installed '*/sysusers.d/ibsmd.conf')"

echo '# edited' >>"$conf"
run_make install
check "installing again keeps the operator's file" grep -q '^# edited' "$conf"
run_make uninstall
equal "uninstalling leaves only that" "$(find "$root" ! -type d)" "$conf"
