# shellcheck shell=bash
# Completion for ibsmctl(8). Commands and options come from its help, and names from the daemon.

# Offers each line of standard input that begins with the word. Hosts choose their own names, so
# these are quoted here and never given to compgen, which would expand them.
_ibsmctl_offer() {
	local candidate quoted

	while IFS= read -r candidate; do
		printf -v quoted %q "$candidate"
		if [[ $1 == [\"\']* ]]; then
			[[ $candidate != "${1:1}"* || $candidate == *[\"\'\$\`\\!]* ]] ||
				COMPREPLY+=("$candidate")
		elif [[ $quoted == "$1"* ]]; then
			COMPREPLY+=("$quoted")
		fi
	done
}

_ibsmctl_files() {
	compopt -o default 2>/dev/null
}

# The first column of a table, without its heading.
_ibsmctl_names() {
	"$@" 2>/dev/null | sed -e 1d -e 's/  .*//' | uniq
}

# _ibsmctl_options PROGRAM COMMAND [SUBCOMMAND]
_ibsmctl_options() {
	case $2 in
	plan | import-opensm) "$1" "$2" --help 2>&1 ;;
	*) "$1" --help | grep -F -e "  $2 ${3:+$3 }" ;;
	esac | grep -oE -- '--[a-z0-9-]+'
	printf '%s\n' --socket --instance --json --help
}

_ibsmctl() {
	local program=$1 word=${COMP_WORDS[COMP_CWORD]} previous=$3 i
	local -a daemon=("$program") words=()

	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		--socket | --instance)
			daemon+=("${COMP_WORDS[i]}")
			[[ ${COMP_WORDS[i + 1]} != = ]] || ((++i))
			daemon+=("${COMP_WORDS[++i]:-}")
			;;
		-*) ;;
		*) words+=("${COMP_WORDS[i]}") ;;
		esac
	done

	case $previous in
	--socket | --topology) _ibsmctl_files; return ;;
	--format) _ibsmctl_offer "$word" <<<$'ibnetdiscover\ngraphviz\nslurm\nslurm-block'; return ;;
	--pattern) _ibsmctl_offer "$word" <<<$'ring\nall-to-all'; return ;;
	--membership) _ibsmctl_offer "$word" <<<$'full\nlimited\nboth'; return ;;
	--instance | --last | --since | --pkey | --service-id | --qos-class | --ipoib-* | --mtu | --rate | --class | --sl) return ;;
	esac

	if [[ $word == -* ]]; then
		[[ ${words[0]:-} == @(partition|member|port|job) ]] || words=("${words[0]:--}")
		_ibsmctl_offer "$word" < <(_ibsmctl_options "$program" "${words[@]:0:2}")
		return
	fi
	case ${#words[@]}:${words[0]:-} in
	0:) _ibsmctl_offer "$word" < <("$program" --help | sed -n 's/^  \([a-z-]\+\).*/\1/p' | uniq) ;;
	1:partition) _ibsmctl_offer "$word" <<<$'add\nremove\nset' ;;
	1:member | 1:job) _ibsmctl_offer "$word" <<<$'add\nremove' ;;
	1:port) _ibsmctl_offer "$word" <<<$'list\nreset\ndisable\nenable' ;;
	1:discard) _ibsmctl_offer "$word" <<<$'partitions\ndrains\ndisabled' ;;
	1:resolve) _ibsmctl_offer "$word" <<<$'found\nstored\ndisputes' ;;
	1:partitions | 2:partition | 2:member)
		_ibsmctl_offer "$word" < <(_ibsmctl_names "${daemon[@]}" partitions) ;;
	1:jobs | 2:job) _ibsmctl_offer "$word" < <(_ibsmctl_names "${daemon[@]}" jobs) ;;
	1:multicast) _ibsmctl_offer "$word" < <(_ibsmctl_names "${daemon[@]}" multicast | grep :) ;;
	1:nodes | 1:events | 1:clear | 2:replace | 1:links | 1:qos | 1:handover | 1:drain | 1:undrain | 2:port | [12]:path)
		_ibsmctl_offer "$word" < <(_ibsmctl_names "${daemon[@]}" nodes) ;;
	*:plan | *:import-opensm) _ibsmctl_files ;;
	esac
}

complete -F _ibsmctl ibsmctl
