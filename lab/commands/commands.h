/* One function for each row of the table in lab/command.c. */
#pragma once

#include "lab/commands/arguments.h"

/* faults.c */
bool lab_do_link_down(struct lab_call *call);
bool lab_do_link_up(struct lab_call *call);
bool lab_do_flap(struct lab_call *call);
bool lab_do_degrade(struct lab_call *call);
bool lab_do_connect(struct lab_call *call);
bool lab_do_power_off(struct lab_call *call);
bool lab_do_power_on(struct lab_call *call);
bool lab_do_silence(struct lab_call *call);
bool lab_do_unsilence(struct lab_call *call);
bool lab_do_reboot(struct lab_call *call);
bool lab_do_duplicate_guid(struct lab_call *call);
bool lab_do_describe(struct lab_call *call);
bool lab_do_noise(struct lab_call *call);
bool lab_do_counter(struct lab_call *call);
bool lab_do_trap(struct lab_call *call);
bool lab_do_set_route(struct lab_call *call);
bool lab_do_cut_multicast(struct lab_call *call);
bool lab_do_set_lid(struct lab_call *call);

/* firmware.c */
bool lab_do_refuse(struct lab_call *call);
bool lab_do_ignore(struct lab_call *call);
bool lab_do_drop(struct lab_call *call);
bool lab_do_feign(struct lab_call *call);
bool lab_do_behave(struct lab_call *call);
bool lab_do_planes(struct lab_call *call);
bool lab_do_hardware(struct lab_call *call);

/* questions.c */
bool lab_do_watch_routes(struct lab_call *call);
bool lab_do_watch_credit_loops(struct lab_call *call);
bool lab_do_violations(struct lab_call *call);
bool lab_do_reset(struct lab_call *call);
bool lab_do_check(struct lab_call *call);
bool lab_do_stats(struct lab_call *call);
