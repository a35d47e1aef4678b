#!/bin/bash
# Runs in the guest: brings up a lab and the installed ibsmd, and gives the operator a shell.
#
#	shell.sh TOPOLOGY HOST...

# shellcheck source=lab/guest/hosts.sh
. /opt/guest/hosts.sh

lab_up "$@" && systemctl start ibsmd || exit

printf '\n%-24s %-8s %s\n' HOST DEVICE 'ADDRESSES OF ib0'
for host in "${hosts[@]}"; do
	printf '%-24s %-8s %s\n' "$host" "${device[$host]}" "${ipv4[$host]} ${ipv6[$host]}"
done
cat <<END

ibsmd.service runs on $2, from /etc/ibsmd/ibsmd.conf. Try:

    ibsmctl status
    at $(printf %q "$2") ping ${ipv4[${hosts[-1]}]}
    saquery -C ${device[${hosts[-1]}]} NR
    ibsmlab --help

"exit" switches the guest off, and nothing in it is kept.

END
{
	echo ". /opt/guest/hosts.sh"
	declare -p hosts device ipv4 ipv6
	echo "PS1='guest# '"
} >/root/.bashrc
bash -i
exit 0
