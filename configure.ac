AC_INIT([ibsm], [0.2.0])
AC_CONFIG_SRCDIR([util/env.h])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([DEPS],
	[libibumad libibmad libevent libevent_openssl openssl >= 3 inih jansson libsystemd libsodium libzstd])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([make check needs cmocka])])

# The units have systemd make the state and socket directories, so these do not follow the prefix.
AS_CASE([$localstatedir], ['${prefix}/var'], [localstatedir=/var])
AS_CASE([$runstatedir], ['${localstatedir}/run'], [runstatedir=/run])
AS_CASE([$prefix:$sysconfdir], ['NONE:${prefix}/etc' | '/usr:${prefix}/etc'], [sysconfdir=/etc])

AC_DEFUN([IBSM_DIRECTORY], [
	AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR], [$3 @<:@PREFIX/$2@:>@])],
		[$1=$withval], [$1='${prefix}/$2'])
	AC_SUBST([$1])])
IBSM_DIRECTORY([systemdsystemunitdir], [lib/systemd/system], [systemd units])
IBSM_DIRECTORY([sysusersdir], [lib/sysusers.d], [the service's user])
IBSM_DIRECTORY([udevrulesdir], [lib/udev/rules.d], [udev rules])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
